"""Reads where an array's bytes are from its DLPack capsule."""

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

from ._native import Error

HOST = -1
_ON_HOST, _ON_GPU = (1, 3), (2, 13)  # Pinned and managed memory are the second of each.
_READ_ONLY, _COPIED = 1, 2

_INT, _UINT, _FLOAT, _BFLOAT, _COMPLEX = 0, 1, 2, 4, 5
# By DLPack's code and bits: the element's name, with its venturiDataType_t.
_TYPES = {
    (_INT, 8): ("int8", 0),
    (_INT, 16): ("int16", 0x100),
    (_INT, 32): ("int32", 2),
    (_INT, 64): ("int64", 4),
    (_UINT, 16): ("uint16", 0x101),
    (_UINT, 32): ("uint32", 3),
    (_UINT, 64): ("uint64", 5),
    (_FLOAT, 16): ("float16", 6),
    (_FLOAT, 32): ("float32", 7),
    (_FLOAT, 64): ("float64", 8),
    (_BFLOAT, 16): ("bfloat16", 9),
    (_COMPLEX, 64): ("complex64", 7),
    (_COMPLEX, 128): ("complex128", 8),
    (10, 8): ("float8_e4m3fn", 10),
    (11, 8): ("float8_e4m3fnuz", 10),
    (12, 8): ("float8_e5m2", 11),
    (13, 8): ("float8_e5m2fnuz", 11),
}
BYTES = 1
TYPES_BY_NAME = dict(_TYPES.values())


class _Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


class _VersionedTensor(ctypes.Structure):
    _fields_ = [
        ("version", c_uint64),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    ]


_name_of = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass
class Buffer:
    address: int
    size: int
    type: int
    is_writable: bool
    capsule: object  # It keeps the memory.


def device_of(array: Any, name: str) -> int:
    """The number of a GPU, or HOST."""
    if not hasattr(array, "__dlpack_device__"):
        raise TypeError(f"{name} is a {type(array).__name__}, not an array with DLPack")
    try:
        kind, number = array.__dlpack_device__()
    except (BufferError, ValueError) as error:
        raise Error(f"{name} is on no single device: {error}") from error
    if kind not in _ON_HOST + _ON_GPU:
        raise Error(f"{name} is on neither the CPU nor a CUDA device, but on {kind!r}")
    return HOST if kind in _ON_HOST else int(number)


def _capsule_of(array: Any, stream: int | None) -> object:
    # DLPack spells the default stream 1.
    keywords = {} if stream is None else {"stream": stream or 1}
    try:
        return array.__dlpack__(max_version=(1, 0), **keywords)
    except TypeError:
        return array.__dlpack__(**keywords)


def buffer_of(array: Any, name: str, stream: int | None) -> Buffer:
    """Work on `stream`, which is None on the host, follows what has written the array."""
    try:
        capsule = _capsule_of(array, stream)
    except (BufferError, RuntimeError) as error:
        raise Error(f"{name} has a layout or type that DLPack cannot pass: {error}") from error
    kind = _name_of(capsule)
    if kind == b"dltensor_versioned":
        versioned = _VersionedTensor.from_address(_pointer_of(capsule, kind))
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor, flags = _Tensor.from_address(_pointer_of(capsule, kind)), 0

    shape = [tensor.shape[axis] for axis in range(tensor.ndim)]
    count = math.prod(shape)
    if count > 0 and tensor.strides:
        strides = [tensor.strides[axis] for axis in range(tensor.ndim)]
        dense = (math.prod(shape[axis + 1 :]) for axis in range(tensor.ndim))
        if any(n > 1 and a != b for n, a, b in zip(shape, strides, dense, strict=True)):
            raise Error(f"{name} is not contiguous in C order: shape {shape}, strides {strides}")
    if tensor.bits * tensor.lanes % 8 != 0:
        raise Error(f"{name} has elements of {tensor.bits} bits; view it as bytes")
    return Buffer(
        address=(tensor.data or 0) + tensor.byte_offset,
        size=count * tensor.bits * tensor.lanes // 8,
        type=_TYPES.get((tensor.code, tensor.bits), ("", BYTES))[1],
        is_writable=flags & (_READ_ONLY | _COPIED) == 0,
        capsule=capsule,
    )
