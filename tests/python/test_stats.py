import json
import os
import subprocess
import sys
from pathlib import Path

import venturi
from conftest import ON_GPU

# Rank 0 broadcasts zeros, through the mock of NCCL unless there is a GPU.
PROGRAM = """
import ctypes, json, os, pathlib, sys, venturi
rank, folder = int(os.environ["OMPI_COMM_WORLD_RANK"]), pathlib.Path(sys.argv[1])
nccl, mpi = ctypes.CDLL(None), ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
mpi.MPI_Init(None, None)
class Id(ctypes.Structure):
    _fields_ = [("internal", ctypes.c_byte * 128)]
unique_id, comm = Id(), ctypes.c_void_p()
nccl.ncclGetUniqueId(ctypes.byref(unique_id))
byte, world = (getattr(mpi, f"ompi_mpi_{name}") for name in ("byte", "comm_world"))
mpi.MPI_Bcast(ctypes.byref(unique_id), 128, byte, 0, world)
if os.environ["TEST_MEMORY"] == "device":
    import cupy
    zeros = cupy.zeros(1 << 20, cupy.uint8)
    data, wait = ctypes.c_void_p(zeros.data.ptr), cupy.cuda.runtime.deviceSynchronize
else:
    data, wait = (ctypes.c_byte * (1 << 20))(), lambda: None
assert nccl.ncclCommInitRank(ctypes.byref(comm), 2, unique_id, rank) == 0
figures = []
for _ in range(2):
    assert nccl.ncclBcast(data, ctypes.c_size_t(1 << 20), 1, 0, comm, None) == 0
    wait()
    figures.append(venturi.stats())
(folder / str(rank)).write_text(json.dumps(figures))
nccl.ncclCommDestroy(comm)
mpi.MPI_Finalize()
"""


def test_each_process_has_its_own_figures_so_far(tmp_path):
    native = Path(venturi.__path__[0], "native").resolve()
    ranks = Path(__file__).parents[2] / "scripts/ranks"
    variables = {"VENTURI_VERDICT": "128K", "VENTURI_LOG": "off", "VENTURI_RAW_BELOW": "0"}
    if not ON_GPU:
        variables |= {"LD_LIBRARY_PATH": str(native / "lib/mock"), "CUDA_VISIBLE_DEVICES": ""}
    program = [native / "bin/venturi", "run", sys.executable, "-c", PROGRAM, tmp_path]
    subprocess.run([ranks, *program], env=os.environ | variables, check=True, timeout=100)
    sender, receiver = (json.loads((tmp_path / rank).read_text()) for rank in "01")
    assert [each["sent_bytes"] for each in sender] == [1 << 20, 2 << 20]
    assert sender[1]["operations"]["broadcast"]["ratio"] > 20
    assert [(each["compressed_calls"], each["sent_bytes"]) for each in receiver] == [(1, 0), (2, 0)]
