"""Leads JAX to the NCCL drop-in. `venturi run` puts this on Python's path, and JAX imports it.

JAX opens NCCL by its soname, past any preload, and gets the first loaded library that has it. So
a library of that name goes first, whose functions are the drop-in's.
"""

import ctypes
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

# JAX's real plugins are further portions of this package.
__path__ = pkgutil.extend_path(__path__, __name__)

# In a process of its own, since here NCCL must be loaded second.
_FIND_NCCL = """
import ctypes, sys
ctypes.CDLL(sys.argv[1])
where = ctypes.CDLL(None).venturiStandsInForNccl
where.restype = ctypes.c_char_p
sys.stdout.buffer.write(where() or b"")
"""


def _nccl_of_jax() -> str:
    wheels = (Path(folder, "nvidia/nccl/lib/libnccl.so.2") for folder in sys.path)
    return next((str(wheel) for wheel in wheels if wheel.exists()), "libnccl.so.2")


def _stand_in() -> None:
    if not hasattr(ctypes.CDLL(None), "venturiStandsInForNccl"):
        return
    wanted = os.environ.get("VENTURI_NCCL_LIBRARY") or _nccl_of_jax()
    found = subprocess.run([sys.executable, "-ISc", _FIND_NCCL, wanted], capture_output=True)
    # Without an NCCL, or with one that the drop-in cannot stand in for, JAX is left as it is.
    if found.returncode != 0 or not found.stdout:
        return
    os.environ["VENTURI_NCCL_LIBRARY"] = os.fsdecode(found.stdout)
    ctypes.CDLL(str(Path(__file__).parent.parent / "libventuri_as_nccl.so"))
    ctypes.CDLL(os.environ["VENTURI_NCCL_LIBRARY"])


_stand_in()
