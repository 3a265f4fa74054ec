#!/usr/bin/env bash
# Installs a wheel into a fresh virtual environment, and uses it there. Arguments: the wheel, and a build with tests.
set -euo pipefail
wheel=$(realpath "$1") build=$(realpath "$2")
here=$(dirname "$(readlink -f "$0")")
ranks=("$here/../../scripts/ranks" --no-mps)
# shellcheck source=tests/tools/expect.sh
source "$here/../tools/expect.sh"
cd "$folder"
unset PYTHONPATH
touch out

(($(stat -c %s "$wheel") <= 20 * 1000 * 1000)) || fail 'the wheel is too large'
python3 -m venv 'an env'
'an env/bin/pip' install --quiet --disable-pip-version-check "$wheel"
PATH="$folder/an env/bin:$PATH"
native=$(python -c 'import venturi; print(venturi.__path__[0])')/native

for library in "$native"/bin/venturi "$native"/lib/*.so*; do
  ldd "$library" | grep -v -e "$folder" -e 'linux-vdso\|ld-linux\|lib\(c\|m\|z\|gcc_s\|stdc++\)\.so' >out || true
  [[ ! -s out || $library == *_mpi* ]] || fail "$library needs more than every system has"
done
expect 0 'no CUDA or NCCL' python -c '
import numpy, venturi
values = numpy.arange(100000)
assert (venturi.decompress(venturi.compress(values), numpy.empty_like(values)) == values).all()
maps = open("/proc/self/maps").read()
print("libcudart" in maps or "libnccl" in maps or "no CUDA or NCCL")'
expect 0 "UCX *$(python -c 'import libucx; print(libucx.__version__[:4])')" sh -c 'venturi info | sed "s/UCX[ :]*/UCX */"'
expect 0 '2 compressed' env VENTURI_LINK=mpi "${ranks[@]}" venturi run "$build/bin/venturi_plain_mpi"
if [[ -e $native/lib/libventuri_mpi_by_mpich.so ]]; then
  expect 0 '2 compressed' env VENTURI_LINK=mpi "${ranks[@]}" --mpich venturi run "$build/bin/venturi_load_module" \
    "$build/lib/libtest_mpi_module_mpich.so"
fi
# Over the wheel's UCX.
export TEST_MEMORY=host CUDA_VISIBLE_DEVICES='' LD_LIBRARY_PATH=$build/lib/mock VENTURI_VERDICT=128K
expect 0 'history saved' env VENTURI_HISTORY_BYTES=64M "${ranks[@]}" --hosts 2 venturi run "$build/bin/venturi_nccl_program" '[repeats]'
expect 0 'SigIgn' venturi run grep SigIgn /proc/self/status
grep -qxF "$(grep SigIgn /proc/self/status)" out || fail 'the program ignores other signals'
expect 0 usage venturi-report --help
echo 'The wheel works.'
