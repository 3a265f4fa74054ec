"""What DLPack leaves to each framework: its current stream, and making an array."""

import sys
from typing import Any

import numpy

from . import _dlpack
from ._dlpack import HOST, Buffer
from ._native import Error


class Array:
    """An argument of any framework. `name` is the argument's."""

    def __init__(self, array: Any, name: str) -> None:
        self.array = array
        self.name = name
        self.device = _dlpack.device_of(array, name)

    def current_stream(self) -> int | None:
        return None if self.device == HOST else 0

    def buffer(self, stream: int | None) -> Buffer:
        return _dlpack.buffer_of(self.array, self.name, stream)

    def make_bytes(self, count: int, *, recurs: bool) -> Any:
        """A new array of its kind, on its device. `recurs` is whether that count will."""
        if self.device != HOST:
            raise TypeError("on a GPU, frames are made only for PyTorch, CuPy and JAX")
        return numpy.empty(count, numpy.uint8)


class _NumPy(Array):
    def buffer(self, stream: int | None) -> Buffer:
        """NumPy's DLPack lacks bf16, fp8, the other byte order and records, so it gets bytes."""
        array = self.array
        if array.dtype.hasobject or numpy.ma.isMaskedArray(array):
            raise Error(f"{self.name} has Python objects or a mask, which are not in its bytes")
        if not array.flags.c_contiguous:
            raise Error(f"{self.name} is not contiguous in C order: strides {array.strides}")
        flat = numpy.asarray(array).reshape(-1).view(numpy.uint8)
        buffer = _dlpack.buffer_of(flat, self.name, stream)
        if array.dtype.isnative:
            buffer.type = _dlpack.TYPES_BY_NAME.get(array.dtype.name, _dlpack.BYTES)
        return buffer


class _PyTorch(Array):
    def current_stream(self) -> int | None:
        if self.device == HOST:
            return None
        return int(sys.modules["torch"].cuda.current_stream(self.device).cuda_stream)

    def buffer(self, stream: int | None) -> Buffer:
        if self.array.is_neg():
            raise Error(f"{self.name} is a negated view; call resolve_neg()")
        # PyTorch takes a negative device for none.
        with sys.modules["torch"].cuda.device(self.device):
            return _dlpack.buffer_of(self.array.detach(), self.name, stream)

    def make_bytes(self, count: int, *, recurs: bool) -> Any:
        torch = sys.modules["torch"]
        return torch.empty(count, dtype=torch.uint8, device=self.array.device)


class _CuPy(Array):
    def current_stream(self) -> int | None:
        return int(sys.modules["cupy"].cuda.get_current_stream(self.device).ptr)

    def buffer(self, stream: int | None) -> Buffer:
        with self.array.device:
            return super().buffer(stream)

    def make_bytes(self, count: int, *, recurs: bool) -> Any:
        with self.array.device:
            return sys.modules["cupy"].empty(count, numpy.uint8)


class _Jax(Array):
    def make_bytes(self, count: int, *, recurs: bool) -> Any:
        jax = sys.modules["jax"]
        (device,) = self.array.devices()
        # The first compiles a program for each count.
        if recurs:
            return jax.numpy.empty(count, numpy.uint8, device=device)
        return jax.device_put(numpy.empty(count, numpy.uint8), device)


_KINDS = (
    ("numpy", "ndarray", _NumPy),
    ("torch", "Tensor", _PyTorch),
    ("cupy", "ndarray", _CuPy),
    ("jax", "Array", _Jax),
)


def wrap(array: Any, name: str) -> Array:
    if isinstance(array, bytes | bytearray | memoryview):
        array = numpy.asarray(memoryview(array))
    for module, type_name, kind in _KINDS:
        if isinstance(array, getattr(sys.modules.get(module), type_name, ())):
            return kind(array, name)
    return Array(array, name)
