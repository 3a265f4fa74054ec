import threading

import ml_dtypes
import numpy
import pytest
import venturi
from conftest import ON_GPU, stepped, weights

on_gpu = pytest.mark.skipif(not ON_GPU, reason="needs a GPU")


@pytest.mark.parametrize(
    ("dtype", "ratio"),
    [
        (ml_dtypes.bfloat16, 1.48),
        (ml_dtypes.float8_e4m3fn, 1.15),
        (ml_dtypes.float8_e5m2, 1.3),
        (numpy.float16, 1.14),
        (numpy.float32, 1.18),
        (numpy.float64, 1.12),
        (numpy.int16, 2),
        (numpy.int64, 7),
    ],
)
def test_each_type_comes_back_and_shrinks(framework, dtype, ratio):
    values = weights(dtype)
    array = framework.make(values)
    frame = venturi.compress(array)
    assert type(frame) is type(array) and "uint8" in str(frame.dtype)
    assert frame.__dlpack_device__() == array.__dlpack_device__()
    assert len(frame) < values.nbytes / ratio
    out = framework.make(numpy.zeros_like(values))
    assert venturi.decompress(frame, out) is out
    assert framework.bytes_of(out) == values.tobytes()


def test_seeded_shapes_come_back_against_a_base_in_place(framework):
    random = numpy.random.default_rng(0)
    shapes = [(), (0,), (3, 0), (1, 1), (4096,), (4097,)]
    shapes += [tuple(random.integers(1, 60, 3)) for _ in range(10)]
    for seed, shape in enumerate(shapes):
        earlier = numpy.asarray(weights(numpy.float32, shape, seed))
        later = stepped(earlier, 0)
        copy = framework.make(earlier)
        frame = venturi.compress(framework.make(later), framework.make(earlier))
        venturi.decompress(frame, copy, copy)
        assert framework.bytes_of(copy) == later.tobytes(), shape


def test_a_wrong_or_missing_base_is_named_and_changes_nothing(framework):
    earlier = weights()
    frame = venturi.compress(framework.make(stepped(earlier)), framework.make(earlier))
    assert len(frame) < earlier.nbytes / 50
    other = stepped(earlier, 2)
    out = framework.make(other)
    with pytest.raises(venturi.WrongBaseError, match="another base"):
        venturi.decompress(frame, out, out)
    with pytest.raises(venturi.Error, match="base, and none was given"):
        venturi.decompress(frame, out)
    assert framework.bytes_of(out) == other.tobytes()


def test_wrong_sizes_and_frames_are_named(framework):
    array, short = (framework.make(weights(numpy.float32, size)) for size in (1000, 999))
    frame = venturi.compress(array)
    with pytest.raises(venturi.Error, match="holds 4000 bytes, and out has 3996"):
        venturi.decompress(frame, short)
    with pytest.raises(venturi.Error, match="array has 4000 bytes, and base 3996"):
        venturi.compress(array, short)
    with pytest.raises(venturi.Error, match="truncated"):
        venturi.decompress(frame[:100], array)
    with pytest.raises(venturi.Error, match="magic number"):
        venturi.decompress(short, array)


def test_a_layout_that_is_not_dense_is_named(framework):
    if framework.name == "jax":
        pytest.skip("JAX has no such views")
    array = framework.make(weights(numpy.float32))
    for view in (array.T, array[:, :10], array[::2]):
        with pytest.raises(venturi.Error, match="array is not contiguous"):
            venturi.compress(view)
    out = framework.make(numpy.zeros(1000, numpy.float32))
    venturi.decompress(venturi.compress(array[1:2, 1:]), out)
    assert framework.bytes_of(out) == weights(numpy.float32)[1, 1:].tobytes()


def test_what_numpy_and_python_have_besides():
    values = weights(numpy.float32)
    for array in (values.astype(">f4"), values > 0, values.astype("M8[s]"), values.view("f4,")):
        out = numpy.zeros_like(array)
        venturi.decompress(bytes(venturi.compress(array)), out)
        assert out.tobytes() == array.tobytes()
    assert venturi.decompress(venturi.compress(b"some text"), bytearray(9)) == b"some text"
    values.flags.writeable = False
    with pytest.raises(venturi.Error, match="out is read-only"):
        venturi.decompress(venturi.compress(values), values)
    with pytest.raises(venturi.Error, match="Python objects"):
        venturi.compress(numpy.array([None]))
    with pytest.raises(TypeError, match="array is a list"):
        venturi.compress([1, 2])


def test_a_parameter_is_taken_as_it_is():
    torch = pytest.importorskip("torch")
    parameter = torch.nn.Parameter(torch.randn(5000, device="cuda" if ON_GPU else "cpu"))
    out = torch.nn.Parameter(torch.zeros_like(parameter))
    assert torch.equal(venturi.decompress(venturi.compress(parameter), out), parameter)


def test_other_threads_run_meanwhile():
    """The marks that the codec is to find at the two ends are equal unless another thread ran."""
    text = numpy.random.default_rng(0).integers(0, 20, 32 << 20).astype(numpy.uint8)
    ends = text[:: len(text) - 1]
    is_over = threading.Event()

    def count():
        mark = 0
        while not is_over.is_set():
            ends[:] = mark = (mark + 1) % 200

    thread = threading.Thread(target=count)
    thread.start()
    frames = [venturi.compress(text) for _ in range(4)]
    is_over.set()
    thread.join()
    outs = (venturi.decompress(frame, numpy.empty_like(text)) for frame in frames)
    assert any(out[0] != out[-1] for out in outs)


@on_gpu
def test_devices_that_differ_are_named(framework):
    array = framework.make(weights())
    with pytest.raises(venturi.Error, match="array is on GPU 0, and base on the CPU"):
        venturi.compress(array, weights())
    with pytest.raises(venturi.Error, match="out is on the CPU, and frame on GPU 0"):
        venturi.decompress(venturi.compress(array), weights())


@on_gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_it_follows_the_current_stream(name):
    torch, module = pytest.importorskip("torch"), pytest.importorskip(name)
    values = torch.randn(1 << 20, device="cuda")
    late, out = torch.zeros_like(values), torch.zeros_like(values)
    arrays = [module.from_dlpack(tensor) for tensor in (late, out)]
    venturi.decompress(venturi.compress(arrays[0]), arrays[1])
    own = torch.cuda.Stream() if name == "torch" else module.cuda.Stream(non_blocking=True)
    stream = own if name == "torch" else torch.cuda.ExternalStream(own.ptr)
    torch.cuda.synchronize()

    def later(work):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(100_000_000)
            work()

    with own:
        later(lambda: late.copy_(values))
        frame = venturi.compress(arrays[0])
        later(out.zero_)
        venturi.decompress(frame, arrays[1])
    torch.cuda.synchronize()
    assert torch.equal(out, values)


def test_stats_are_zeros_without_venturi_run():
    stats = venturi.stats()
    assert (stats["calls"], stats["wire_bytes"], stats["ratio"]) == (0, 0, None)
