"""Lets the ranks of torchrun share one GPU, as scripts/ranks does for those of mpirun."""

import os

import torch


def take_device(as_hosts: bool) -> torch.device:
    """With `as_hosts`, Venturi too takes each rank for a host, and so uses the network."""
    rank = int(os.environ["LOCAL_RANK"])
    if torch.cuda.device_count() < int(os.environ["LOCAL_WORLD_SIZE"]):
        os.environ["NCCL_HOSTID"] = f"rank-{rank}"
    if as_hosts:
        os.environ["VENTURI_HOSTID"] = f"host-{rank}"
    device = torch.device("cuda", rank % torch.cuda.device_count())
    torch.cuda.set_device(device)
    return device
