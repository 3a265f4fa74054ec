"""The wheel's commands. It is apart from the package, which would take longer to import."""

import importlib.util
import os
import runpy
import signal
import sys
from typing import NoReturn

_NATIVE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "venturi", "native")


def venturi() -> NoReturn:
    """Becomes the real command."""
    ucx = importlib.util.find_spec("libucx")
    if ucx and ucx.origin:
        library = os.path.join(os.path.dirname(ucx.origin), "lib", "libucp.so.0")
        os.environ.setdefault("VENTURI_UCX_LIBRARY", library)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(_NATIVE, "bin", "venturi"), ["venturi", *sys.argv[1:]])


def report() -> None:
    runpy.run_path(os.path.join(_NATIVE, "bin", "venturi-report"), run_name="__main__")
