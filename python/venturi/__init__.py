"""Lossless compression of tensors, alone or against an earlier version, on the GPU or the CPU."""

import importlib
import json
from types import ModuleType
from typing import Any

from . import _native
from ._codec import compress, decompress
from ._native import Error, WrongBaseError

__all__ = ["Error", "WrongBaseError", "compress", "decompress", "stats"]


def stats() -> dict[str, Any]:
    """Returns this process's figures so far under `venturi run`, and zeros without it.

    The keys are those of `venturi run --json`. An operation counts in the bytes sent once it is
    over on the GPU.
    """
    figures: dict[str, Any] = json.loads(_native.stats())
    for of_the_job in ("processes", "passed_by", "verdicts"):
        del figures[of_the_job]
    return figures


def __getattr__(name: str) -> ModuleType:
    """Imports PyTorch only for those who use it."""
    if name != "torch":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(".torch", __name__)
