"""An array to a frame, and back."""

from ctypes import c_size_t
from typing import Any, TypeVar

from . import _native
from ._dlpack import HOST, Buffer
from ._frameworks import Array, wrap
from ._native import Error

Out = TypeVar("Out")


def _place(array: Array) -> str:
    return "the CPU" if array.device == HOST else f"GPU {array.device}"


def _beside(first: Array, other: object, name: str, stream: int | None) -> Buffer:
    array = wrap(other, name)
    if array.device != first.device:
        raise Error(
            f"the devices differ: {first.name} is on {_place(first)}, and {name} on {_place(array)}"
        )
    return array.buffer(stream)


def _base_for(array: Array, size: int, base: object, stream: int | None) -> Buffer | None:
    if base is None:
        return None
    buffer = _beside(array, base, "base", stream)
    if buffer.size != size:
        raise Error(f"the sizes differ: {array.name} has {size} bytes, and base {buffer.size}")
    return buffer


def compress(array: Any, base: Any = None) -> Any:
    """Returns the frame of `array`: an array of uint8 of the same framework, on the same device.

    With a `base`, an earlier version of it, the frame holds only what changed. On a GPU the work
    follows that of the current stream, and is over when this returns.
    """
    source = wrap(array, "array")
    stream = source.current_stream()
    data = source.buffer(stream)
    earlier = _base_for(source, data.size, base, stream)
    size = c_size_t()
    _native.bound(data.size, size)
    room = _beside(source, source.make_bytes(size.value, recurs=True), "frame", stream)
    place = (source.device, stream)
    base_address = earlier.address if earlier else None
    _native.compress(*place, data.address, base_address, data.size, data.type, room.address, size)
    # A slice would keep all that room alive.
    frame = source.make_bytes(size.value, recurs=False)
    _native.copy(*place, _beside(source, frame, "frame", stream).address, room.address, size)
    return frame


def decompress(frame: Any, out: Out, base: Any = None) -> Out:
    """Fills `out`, which has as many bytes as what was compressed, and returns it.

    A frame that was made against a `base` needs the same one, which may be `out`. On a GPU the work
    follows that of the current stream of `out`'s framework, and is over when this returns.
    """
    target = wrap(out, "out")
    stream = target.current_stream()
    output = target.buffer(stream)
    if not output.is_writable:
        raise Error("out is read-only")
    coded = _beside(target, frame, "frame", stream)
    earlier = _base_for(target, output.size, base, stream)
    base_address = earlier.address if earlier else None
    _native.decompress(
        target.device, stream, coded.address, coded.size, base_address, output.address, output.size
    )
    return out
