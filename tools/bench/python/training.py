"""Trains under torchrun, and prints a digest of each part's result and the time of its steps.

It knows nothing of Venturi: run it with and without `venturi run`, and compare.
"""

import argparse
import hashlib
import json
import statistics
import time
from collections.abc import Iterable

import torch
import torch.distributed as dist
from shared_gpu import take_device
from torch.distributed.fsdp import fully_shard

BATCH = 64
LAYERS = 4
WARM_UP_STEPS = 2


def digest(tensors: Iterable[torch.Tensor]) -> str:
    """Of all ranks' tensors."""
    own = hashlib.sha256()
    for tensor in tensors:
        if not tensor.isfinite().all():
            raise ArithmeticError("the training diverged")
        own.update(tensor.detach().flatten().view(torch.uint8).cpu().numpy().tobytes())
    everyone: list[str] = [""] * dist.get_world_size()
    dist.all_gather_object(everyone, own.hexdigest())
    return hashlib.sha256("".join(everyone).encode()).hexdigest()[:16]


def make_model(width: int) -> torch.nn.Sequential:
    torch.manual_seed(0)
    layers = [torch.nn.Linear(width, width, device="cuda") for _ in range(LAYERS)]
    for layer in layers:
        torch.nn.init.normal_(layer.weight, std=width**-0.5)
    blocks = [torch.nn.Sequential(layer, torch.nn.GELU()) for layer in layers]
    return torch.nn.Sequential(*blocks).to(torch.bfloat16)


def train(model: torch.nn.Module, width: int, steps: int) -> float:
    """Returns the median seconds of a step."""
    torch.manual_seed(1 + dist.get_rank())
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    seconds = []
    for _ in range(WARM_UP_STEPS + steps):
        batch, target = torch.randn(2, BATCH, width, device="cuda", dtype=torch.bfloat16)
        dist.barrier()
        start = time.perf_counter()
        torch.nn.functional.mse_loss(model(batch), target).backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[WARM_UP_STEPS:])


def exchange(tokens: torch.Tensor) -> list[torch.Tensor]:
    """As a mixture of experts does, and then a pipeline."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    tokens = tokens[: len(tokens) // ranks * ranks] * (1 + rank)
    shuffled, passed = torch.empty_like(tokens), torch.empty_like(tokens)
    dist.all_to_all_single(shuffled, tokens)
    both = [
        dist.P2POp(dist.isend, shuffled, (rank + 1) % ranks),
        dist.P2POp(dist.irecv, passed, (rank - 1) % ranks),
    ]
    for request in dist.batch_isend_irecv(both):
        request.wait()
    return [shuffled, passed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=4096)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--as-hosts", action="store_true", help="take each rank for a host")
    arguments = parser.parse_args()
    dist.init_process_group("nccl", device_id=take_device(arguments.as_hosts))

    results: dict[str, str | float] = {}
    replicated = torch.nn.parallel.DistributedDataParallel(make_model(arguments.width))
    results["ddp_seconds"] = train(replicated, arguments.width, arguments.steps)
    results["ddp_digest"] = digest(replicated.parameters())

    sharded = make_model(arguments.width)
    results["untrained_digest"] = digest(sharded.parameters())
    for module in [*sharded, sharded]:
        fully_shard(module)
    results["fsdp_seconds"] = train(sharded, arguments.width, arguments.steps)
    results["fsdp_digest"] = digest(weights.to_local() for weights in sharded.parameters())

    results["exchange_digest"] = digest(exchange(next(replicated.parameters()).detach()))
    if dist.get_rank() == 0:
        print(json.dumps(results, indent=2))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
