"""The functions of native.cpp. ctypes releases the GIL while they run."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

_library = ctypes.CDLL(str(Path(__file__).parent / "native/lib/libventuri_python.so"))


class Error(ValueError):
    """An argument that cannot be taken, or a frame that cannot be decoded."""


class WrongBaseError(Error):
    """The frame was made against another base. The output is as it was."""


def _function(name: str, *parameters: Any) -> Callable[..., bytes]:
    function = getattr(_library, f"venturi_module_{name}")
    function.argtypes, function.restype = parameters, c_char_p
    return function  # type: ignore[no-any-return]


_WRONG_BASE = _function("wrong_base")()


def _checked(name: str, *parameters: Any) -> Callable[..., None]:
    function = _function(name, *parameters)

    def call(*arguments: object) -> None:
        if message := function(*arguments):
            kind = WrongBaseError if message.endswith(_WRONG_BASE) else Error
            raise kind(message.decode(errors="replace"))

    return call


_PLACE = (c_int, c_void_p)
bound = _checked("bound", c_size_t, POINTER(c_size_t))
compress = _checked(
    "compress", *_PLACE, c_void_p, c_void_p, c_size_t, c_int, c_void_p, POINTER(c_size_t)
)
decompress = _checked("decompress", *_PLACE, c_void_p, c_size_t, c_void_p, c_void_p, c_size_t)
copy = _checked("copy", *_PLACE, c_void_p, c_void_p, c_size_t)
stats = _function("stats")
