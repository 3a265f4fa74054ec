"""Sums 32 MiB of bf16 over the ranks of mpirun with JAX, and prints the time and a digest.

It knows nothing of Venturi: run it with and without `venturi run`, and compare.
"""

import hashlib
import json
import os
import statistics
import time

import jax
import numpy

COUNT = 16 << 20


def main() -> None:
    rank, ranks = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The ranks may share a GPU.
    jax.distributed.initialize("127.0.0.1:29555", ranks, rank, local_device_ids=[0])
    mesh = jax.sharding.Mesh(numpy.array(jax.devices()), "ranks")
    by_rank = jax.sharding.PartitionSpec("ranks")
    own = numpy.random.default_rng(rank).normal(0, 0.02, COUNT).astype(jax.numpy.bfloat16)
    values = jax.make_array_from_process_local_data(jax.sharding.NamedSharding(mesh, by_rank), own)
    psum = jax.jit(
        jax.shard_map(
            lambda part: jax.lax.psum(part, "ranks"), mesh=mesh, in_specs=by_rank, out_specs=by_rank
        )
    )
    seconds = []
    for _ in range(12):
        start = time.perf_counter()
        total = psum(values).block_until_ready()
        seconds.append(time.perf_counter() - start)
    digest = hashlib.sha256(numpy.asarray(total.addressable_data(0)).tobytes()).hexdigest()[:16]
    if rank == 0:
        print(json.dumps({"seconds": statistics.median(seconds[2:]), "digest": digest}))


if __name__ == "__main__":
    main()
