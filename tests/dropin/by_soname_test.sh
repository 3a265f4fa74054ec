#!/usr/bin/env bash
# Python programs that open NCCL by its soname, as JAX does. Argument: the command. NCCL is the mock.
set -euo pipefail

venturi=$1
# shellcheck source=tests/tools/expect.sh
source "$(dirname "$0")/../tools/expect.sh"

cat >"$folder/program.py" <<'TEXT'
import ctypes, sys
if sys.argv[1] == "as-jax":
    import jax_plugins.theirs
nccl, mpi = ctypes.CDLL("libnccl.so.2"), ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
mpi.MPI_Init(None, None)
class Id(ctypes.Structure):
    _fields_ = [("internal", ctypes.c_byte * 128)]
unique_id, comm, data = Id(), ctypes.c_void_p(), (ctypes.c_float * 100)()
assert nccl.ncclGetUniqueId(ctypes.byref(unique_id)) == 0
assert nccl.ncclCommInitRank(ctypes.byref(comm), 1, unique_id, 0) == 0
assert nccl.ncclAllReduce(data, data, ctypes.c_size_t(100), 7, 0, comm, None) == 0
assert nccl.ncclCommDestroy(comm) == 0
mpi.MPI_Finalize()
TEXT
mkdir "$folder/jax_plugins"
touch "$folder/jax_plugins/theirs.py"
run=("$(dirname "$0")/../../scripts/ranks" --no-mps -n 1 "$venturi" run python3 -S -B "$folder/program.py")

expect 0 '1 calls seen' "${run[@]}" as-jax
expect 0 'NCCL was loaded, but no call to it came through' "${run[@]}" otherwise
# One with a function that the drop-in lacks stays JAX's own.
LD_LIBRARY_PATH=$LD_LIBRARY_PATH-later expect 0 'NCCL was loaded, but no call' "${run[@]}" as-jax
