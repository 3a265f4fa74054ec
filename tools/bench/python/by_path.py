"""Loads NCCL by path, as vLLM does, checks an allreduce, and times one that is forwarded.

Run it under `venturi run torchrun`. It drops the preload, so that only the path leads to Venturi.
"""

import ctypes
import json
import os
import statistics
import sys
import time

if "LD_PRELOAD" in os.environ:
    del os.environ["LD_PRELOAD"]
    os.execv(sys.executable, [sys.executable, *sys.argv])

import torch
import torch.distributed as dist
from shared_gpu import take_device

BFLOAT16, SUM = 9, 0
SMALL_COUNT, LARGE_COUNT = 2048, 4 << 20
TIMED_ROUNDS, CALLS_A_ROUND = 200, 10


class UniqueId(ctypes.Structure):
    _fields_ = [("internal", ctypes.c_byte * 128)]


def check(result: int) -> None:
    if result != 0:
        raise RuntimeError(f"NCCL returned {result}")


def connect(nccl: ctypes.CDLL) -> ctypes.c_void_p:
    unique_id = UniqueId()
    check(nccl.ncclGetUniqueId(ctypes.byref(unique_id)))
    first = [bytes(unique_id)]
    dist.broadcast_object_list(first)
    comm = ctypes.c_void_p()
    unique_id = UniqueId.from_buffer_copy(first[0])
    check(
        nccl.ncclCommInitRank(ctypes.byref(comm), dist.get_world_size(), unique_id, dist.get_rank())
    )
    return comm


def allreduce(nccl: ctypes.CDLL, comm: ctypes.c_void_p, tensor: torch.Tensor) -> int:
    """Returns the nanoseconds that the call held this thread."""
    data = ctypes.c_void_p(tensor.data_ptr())
    count = ctypes.c_size_t(tensor.numel())
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    function = nccl.ncclAllReduce
    start = time.perf_counter_ns()
    result = function(data, data, count, BFLOAT16, SUM, comm, stream)
    held = time.perf_counter_ns() - start
    check(result)
    return held


def count_wrong(nccl: ctypes.CDLL, comm: ctypes.c_void_p) -> int:
    torch.manual_seed(0)
    inputs = torch.randn(dist.get_world_size(), LARGE_COUNT, device="cuda", dtype=torch.bfloat16)
    expected = inputs.float().cumsum(0)[-1].bfloat16()
    allreduce(nccl, comm, inputs[dist.get_rank()])
    wrong = (inputs[dist.get_rank()] != expected).sum().cpu()
    dist.all_reduce(wrong)
    return int(wrong)


def host_microseconds(libraries: dict[str, ctypes.CDLL], comm: ctypes.c_void_p) -> dict[str, float]:
    """The libraries take turns on one communicator, so that all else is the same."""
    tensor = torch.zeros(SMALL_COUNT, device="cuda", dtype=torch.bfloat16)
    held: dict[str, list[int]] = {name: [] for name in libraries}
    for _ in range(TIMED_ROUNDS):
        for name, nccl in libraries.items():
            held[name] += [allreduce(nccl, comm, tensor) for _ in range(CALLS_A_ROUND)]
            torch.cuda.synchronize()
    return {name: statistics.median(times) / 1e3 for name, times in held.items()}


def loaded_copies() -> int:
    with open("/proc/self/maps", encoding="utf-8") as maps:
        return len({line.split()[-1] for line in maps if "/libnccl.so" in line})


def main() -> None:
    take_device(as_hosts=False)
    dist.init_process_group("gloo")
    nccl = ctypes.CDLL(os.environ["VLLM_NCCL_SO_PATH"])
    comm = connect(nccl)
    results: dict[str, float] = {"wrong": count_wrong(nccl, comm), "nccl_copies": loaded_copies()}
    results |= host_microseconds(
        {"forwarded_us": nccl, "stock_us": ctypes.CDLL("libnccl.so.2")}, comm
    )
    check(nccl.ncclCommDestroy(comm))
    if dist.get_rank() == 0:
        print(json.dumps(results, indent=2))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
