#include "tests/codec/codec_api.hpp"
#include "tests/harness/kinds.hpp"
#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#endif

namespace venturi::test {

TEST_CASE("the codec API's frames pass between the CPU and the GPU", "[codec][sanitize]") {
  const Kind& kind = kind_named(GENERATE("weights", "delays", "prices", "log lines", "noise"));
  const size_t bytes = GENERATE(0, 1, 50001);
  const char* codec = GENERATE(as<const char*>{}, nullptr, " LZ4", "none");
  const Bytes data = kind.make(bytes, 1);
  const MemorySpace space = memory_under_test();
  const Bytes frame = compress(space, data, kind.type, codec);
  CHECK(difference(decompress(MemorySpace::host, frame, bytes), data) == "");
  CHECK(difference(
            decompress(space, compress(MemorySpace::host, data, kind.type, codec, true), bytes),
            data) == "");
  if (codec == nullptr && bytes > 1 && kind.ratio > 1) CHECK(frame.size() < bytes * 3 / 4);

  size_t raw_bytes = 0;
  size_t frame_bytes = 0;
  REQUIRE(venturiGetFrameInfo(frame.data(), VENTURI_FRAME_HEADER_BYTES, &raw_bytes, &frame_bytes) ==
          venturiSuccess);
  CHECK(raw_bytes == bytes);
  CHECK(frame_bytes == frame.size());
}

TEST_CASE("the codec API names what is wrong with a frame", "[codec][sanitize]") {
  const MemorySpace space = memory_under_test();
  const size_t bytes = GENERATE(0, 30000);
  const Bytes good =
      compress(space, kind_named("sorted keys").make(bytes, 1), ElementType::i64, nullptr);
  const auto with = [&](size_t index, u8 value) {
    Bytes frame = good;
    frame[index] = value;
    return frame;
  };
  CHECK_THROWS_WITH(decompress(space, with(0, 'X'), bytes), mentions("magic number"));
  CHECK_THROWS_WITH(decompress(space, with(4, 3), bytes), mentions("format version"));
  CHECK_THROWS_WITH(decompress(space, with(31, 0x7F), bytes), mentions("truncated"));
  CHECK_THROWS_WITH(decompress(space, good, bytes + 8), mentions("another number of bytes"));
  for (const size_t kept : {size_t{0}, size_t{31}, good.size() - 1}) {
    CHECK_THROWS_WITH(decompress(space, Bytes(good.data(), good.data() + kept), bytes),
                      mentions("truncated"));
  }
  size_t size = 0;
  CHECK(venturiGetFrameInfo(with(23, 1).data(), good.size(), &size, &size) ==
        venturiInvalidArgument);
  CHECK(venturiGetFrameInfo(good.data(), 31, &size, &size) == venturiInvalidArgument);
}

TEST_CASE("the codec API names what is wrong with a call", "[codec]") {
  const auto refused = [](venturiResult_t result) {
    return std::string(result == venturiInvalidArgument ? venturiGetLastError(nullptr) : "");
  };
  Bytes data(1000);
  Bytes frame(bound_of(1000));
  size_t size = 0;
  const auto call = [&](const void* input, int type, const char* codec, size_t capacity,
                        size_t* result) {
    return refused(venturiCompressHost(input, 1000, static_cast<venturiDataType_t>(type), codec,
                                       frame.data(), capacity, result));
  };
  CHECK_THAT(call(nullptr, 1, nullptr, frame.size(), &size), mentions("input is a null pointer"));
  CHECK_THAT(call(data.data(), 12, nullptr, frame.size(), &size), mentions("datatype 12"));
  CHECK_THAT(call(data.data(), 1, "zip", frame.size(), &size),
             mentions("'zip'") && mentions("cascaded"));
  CHECK_THAT(call(data.data(), 1, nullptr, frame.size() - 1, &size), mentions("capacity"));
  CHECK_THAT(call(data.data(), 1, nullptr, frame.size(), nullptr),
             mentions("frameBytes is a null"));
  CHECK_THAT(call(frame.data() + 8, 1, nullptr, frame.size(), &size), mentions("overlap"));
  CHECK_THAT(refused(venturiCompressBound(~size_t{0}, &size)), mentions("at most"));
  if (memory_under_test() != MemorySpace::device) return;
  const Buffer device(MemorySpace::device, 4096);
  auto* const result = pointer_to<size_t>(device) + 500;
  CHECK_THAT(refused(venturiCompress(data.data(), 1000, venturiUint8, nullptr, device.data(), 2000,
                                     result, nullptr)),
             mentions("input is pageable"));
  CHECK_THAT(refused(venturiCompress(device.data(), 8, venturiUint8, nullptr, device.data() + 24,
                                     2000, result, nullptr)),
             mentions("frame is not aligned"));
}

#if VENTURI_WITH_CUDA
TEST_CASE("a graph compresses and decompresses changing data with no size on the host",
          "[codec-graph]") {
  constexpr size_t bytes = mib;
  const Stream stream = make_stream();
  const Buffer input(MemorySpace::device, bytes);
  const Buffer frame(MemorySpace::device, bound_of(bytes));
  const Buffer output(MemorySpace::device, bytes);
  const Buffer size(MemorySpace::pinned, sizeof(size_t));
  const Buffer fault(MemorySpace::pinned, sizeof(venturiFault_t));
  VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK(venturiCompress(input.data(), bytes, venturiUint8, nullptr, frame.data(), frame.size(),
                        pointer_to<size_t>(size), stream.get()) == venturiSuccess);
  CHECK(venturiDecompress(frame.data(), frame.size(), output.data(), bytes,
                          pointer_to<venturiFault_t>(fault), stream.get()) == venturiSuccess);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  VENTURI_CUDA(cudaStreamEndCapture(stream.get(), &graph));
  VENTURI_CUDA(cudaGraphInstantiate(&executable, graph));
  for (const Kind& kind : all_kinds()) {
    CAPTURE(kind.name);
    const Bytes data = kind.make(bytes, 1);
    input.write(0, data);
    VENTURI_CUDA(cudaGraphLaunch(executable, stream.get()));
    VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
    CHECK(*pointer_to<venturiFault_t>(fault) == 0);
    CHECK(static_cast<double>(bytes) / static_cast<double>(*pointer_to<size_t>(size)) >
          0.95 * kind.ratio);
    CHECK(difference(output.read(), data) == "");
  }
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

TEST_CASE("calls in a row on a stream each see the last one's result", "[codec-graph]") {
  const size_t bytes = GENERATE(64 * kib, 4 * mib, 16 * mib);
  const Stream stream = make_stream();
  const std::array data = {kind_named("weights").make(bytes, 1),
                           kind_named("sparse activations").make(bytes, 2)};
  // The two kinds take turns in one frame, and each moves on to the buffer that the other has left.
  const std::array<Buffer, 3> buffers = {Buffer(MemorySpace::device, data[0]),
                                         Buffer(MemorySpace::device, data[1]),
                                         Buffer(MemorySpace::device, bytes)};
  const Buffer frame(MemorySpace::device, bound_of(bytes));
  const Buffer results(MemorySpace::device, 2 * sizeof(size_t));
  for (size_t turn = 0; turn < 60; ++turn) {
    REQUIRE(venturiCompress(buffers.at(turn % 3).data(), bytes, venturiUint8, nullptr, frame.data(),
                            frame.size(), pointer_to<size_t>(results),
                            stream.get()) == venturiSuccess);
    REQUIRE(venturiDecompress(frame.data(), frame.size(), buffers.at((turn + 2) % 3).data(), bytes,
                              pointer_to<venturiFault_t>(results) + 2,
                              stream.get()) == venturiSuccess);
  }
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  CHECK(difference(buffers[0].read(), data[0]) == "");
  CHECK(difference(buffers[1].read(), data[1]) == "");
}
#endif

}  // namespace venturi::test
