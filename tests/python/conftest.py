"""TEST_MEMORY says where arrays are. A framework that is not installed is skipped."""

import os

import ml_dtypes
import numpy
import pytest

ON_GPU = os.environ.get("TEST_MEMORY") == "device"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["JAX_ENABLE_X64"] = "1"
if not ON_GPU:
    os.environ["JAX_PLATFORMS"] = "cpu"


class Framework:
    """Turns NumPy's arrays into its own, and its own into bytes."""

    def __init__(self, name):
        self.name = name
        self.module = pytest.importorskip(name)

    def make(self, values):
        if self.name == "torch":
            raw = self.module.from_numpy(values.reshape(-1).view(numpy.uint8).copy())
            dtype = getattr(self.module, values.dtype.name)
            typed = raw.view(dtype) if values.size else self.module.empty(0, dtype=dtype)
            return typed.reshape(values.shape).to("cuda" if ON_GPU else "cpu")
        if self.name == "cupy" and values.dtype.name.startswith("float8"):
            pytest.skip("CuPy has no fp8")
        return (self.module.numpy if self.name == "jax" else self.module).array(values.copy())

    def bytes_of(self, array):
        if self.name == "torch":
            flat = array.detach().reshape(-1)
            return flat.view(self.module.uint8).cpu().numpy().tobytes() if len(flat) else b""
        return (array.get() if self.name == "cupy" else numpy.asarray(array)).tobytes()


@pytest.fixture(params=["torch", "cupy", "jax"] if ON_GPU else ["numpy", "torch", "jax"])
def framework(request):
    return Framework(request.param)


def weights(dtype=ml_dtypes.bfloat16, shape=(300, 1001), seed=0):
    scale = 0.02 if numpy.dtype(dtype).itemsize > 1 else 1
    values = numpy.random.default_rng(seed).normal(0, scale, shape)
    return (values * 1000 if numpy.dtype(dtype).kind == "i" else values).astype(dtype)


def stepped(values, seed=1):
    later = values.copy()
    later.reshape(-1).view(f"u{values.itemsize}")[seed::97] ^= 1
    return later
