#!/usr/bin/env bash
# Runs scripts/setup where nothing can be installed.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tests/tools/expect.sh
source "$here/expect.sh"

mkdir "$folder/scripts" "$folder/bin"
cp "$here/../../scripts/setup" "$folder/scripts"
for tool in apt-get dpkg-query sudo python3 nvidia-smi; do ln -s /bin/false "$folder/bin/$tool"; done

expect 0 'going on without g++' env PATH="$folder/bin:$PATH" CUDACXX=/nonexistent \
  "$folder/scripts/setup" --tests --cuda
for wheel in matplotlib nvidia-cuda-nvcc; do
  grep -q "going on without $wheel" "$folder/out" || fail "it did not say that $wheel is missing"
done
[[ ! -e $folder/.cache ]] || fail 'it left a folder that would pass for an installation'
