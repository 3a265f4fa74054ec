"""Trains a Llama of 110M parameters under torchrun, and prints each job's time and a digest.

But for weight_sync, the jobs know nothing of Venturi: run them with and without `venturi run`.
"""

import argparse
import json
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import torch.distributed as dist
from shared_gpu import take_device
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from training import digest
from transformers import LlamaConfig, LlamaForCausalLM

BATCH, TOKENS, VOCABULARY = 8, 512, 32000

Batches = Iterator[torch.Tensor]
Tensors = dict[str, torch.Tensor]
Result = tuple[list[float], str]


def batches_of(text: Path, count: int) -> Batches:
    """A token is a word or a mark."""
    numbers: dict[bytes, int] = {}
    words = re.findall(rb"\w+|\S", text.read_bytes())
    tokens = torch.tensor([numbers.setdefault(word, len(numbers)) % VOCABULARY for word in words])
    windows = tokens.cuda().unfold(0, TOKENS, 1)
    random = torch.Generator().manual_seed(dist.get_rank())
    for _ in range(count):
        yield windows[torch.randint(len(windows), (BATCH,), generator=random)]


def make_model(layers: int) -> LlamaForCausalLM:
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=768,
        intermediate_size=2048,
        num_hidden_layers=layers,
        num_attention_heads=12,
        tie_word_embeddings=True,
        use_cache=False,
    )
    with torch.device("cuda"):
        return LlamaForCausalLM(config)


def step(model: torch.nn.Module, optimizer: torch.optim.Optimizer, batch: torch.Tensor) -> None:
    model(input_ids=batch, labels=batch).loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def seconds_of(work: Callable[..., None], *arguments: object) -> float:
    """On the slowest rank."""
    torch.cuda.synchronize()
    dist.barrier()
    start = time.perf_counter()
    work(*arguments)
    torch.cuda.synchronize()
    seconds = torch.tensor(time.perf_counter() - start, device="cuda")
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return float(seconds)


def train(model: torch.nn.Module, batches: Batches) -> list[float]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    return [seconds_of(step, model, optimizer, batch) for batch in batches]


def fsdp(model: LlamaForCausalLM, batches: Batches) -> Result:
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.bfloat16)
    for module in [*model.model.layers, model]:
        fully_shard(module, mp_policy=policy)
    return train(model, batches), digest(weights.to_local() for weights in model.parameters())


def ddp(model: LlamaForCausalLM, batches: Batches) -> Result:
    replicated = torch.nn.parallel.DistributedDataParallel(model.bfloat16())
    return train(replicated, batches), digest(model.parameters())


def share_weights(
    model: LlamaForCausalLM, batches: Batches, share: Callable[[Tensors], None]
) -> Result:
    """Rank 0 trains in f32, and only the sharing of its tensors in bf16 is timed."""
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6)
    tensors: Tensors = {}
    seconds = []
    for batch in batches:
        if dist.get_rank() == 0:
            step(model, optimizer, batch)
        if dist.get_rank() == 0 or not tensors:
            tensors |= {name: each.detach().bfloat16() for name, each in model.named_parameters()}
        seconds.append(seconds_of(share, tensors))
    return seconds, digest(tensors.values())


def broadcast(model: LlamaForCausalLM, batches: Batches) -> Result:
    def broadcast_each(tensors: Tensors) -> None:
        for tensor in tensors.values():
            dist.broadcast(tensor, 0)

    return share_weights(model, batches, broadcast_each)


def weight_sync(model: LlamaForCausalLM, batches: Batches) -> Result:
    from venturi.torch import WeightSync

    shared: Tensors = {}
    sync = WeightSync(shared)

    def send_deltas(tensors: Tensors) -> None:
        shared.update(tensors)
        sync.broadcast(0)

    return share_weights(model, batches, send_deltas)


def main() -> None:
    jobs = {job.__name__: job for job in (fsdp, broadcast, weight_sync, ddp)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--steps", type=int, default=5, help="that are timed")
    parser.add_argument("--warm-up", type=int, default=10, help="steps before those")
    arguments = parser.parse_args()
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    dist.init_process_group("nccl", device_id=take_device(as_hosts=True))

    for name in arguments.jobs:
        batches = batches_of(arguments.text, arguments.warm_up + arguments.steps)
        seconds, weights = jobs[name](make_model(arguments.layers), batches)
        if dist.get_rank() == 0:
            median = statistics.median(seconds[arguments.warm_up :])
            steps = [round(each, 4) for each in seconds]
            print(json.dumps({"job": name, "seconds": median, "digest": weights, "steps": steps}))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
