#!/usr/bin/env bash
# The tests of the Python package, on a build's libraries. Arguments: that build, and any for pytest.
set -euo pipefail
build=$(realpath "$1")
here=$(dirname "$(readlink -f "$0")")
root=$(realpath "$here/../..")
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"

[[ ${TEST_MEMORY:=host} == host ]] || skip_without_memory "$build/bin/venturi" bench codec --memory device --bytes 8
cp -r "$root/python/venturi" "$folder"
ln -s "$build" "$folder/venturi/native"
export TEST_MEMORY PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$folder:$root/.cache/python-tests:$root/.cache/python-frameworks
python3 -m pytest --quiet -rs -p no:cacheprovider --disable-plugin-autoload "$here" "${@:2}"
