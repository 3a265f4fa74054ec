"""An allreduce through CuPy on two ranks of mpirun. Argument: a file for the communicator's id."""

import os
import pickle
import sys
import time
from pathlib import Path

import cupy
from cupy.cuda import nccl

rank, path = int(os.environ["OMPI_COMM_WORLD_RANK"]), Path(sys.argv[1])
if rank == 0:
    path.with_suffix(".part").write_bytes(pickle.dumps(nccl.get_unique_id()))
    path.with_suffix(".part").rename(path)
while not path.exists():
    time.sleep(0.01)
comm = nccl.NcclCommunicator(2, pickle.loads(path.read_bytes()), rank)
values = cupy.arange(4 << 20, dtype=cupy.float32) % 1000
total = cupy.empty_like(values)
comm.allReduce(values.data.ptr, total.data.ptr, len(values), nccl.NCCL_FLOAT32, nccl.NCCL_SUM, 0)
assert cupy.array_equal(total, 2 * values)
comm.destroy()
