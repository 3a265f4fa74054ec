#include "codec/cpu/delta.hpp"

#include "tests/codec/codec_api.hpp"
#include "tests/codec/coder.hpp"
#include "tests/codec/spec_decoder.hpp"
#include "tests/harness/kinds.hpp"
#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#endif

namespace venturi::test {
namespace {

/// Into another buffer, and then in place.
void check_decoding(MemorySpace space, const Bytes& frame, const Bytes& base, const Bytes& data,
                    size_t misalignment = 0) {
  const DeltaDecoder decoder(space, frame);
  const Guarded earlier(space, base, misalignment);
  const Guarded output(space, Bytes(data.size(), 0xEE), 2 * misalignment);
  for (const Guarded* to : {&output, &earlier}) {
    CHECK(difference(earlier.read(), base) == "");
    CHECK(decoder.run(earlier.data(), to->data(), data.size()) == "");
    CHECK(difference(to->read(), data) == "");
  }
}

double delta_ratio(const Bytes& data, const Bytes& base, ElementType type) {
  return static_cast<double>(data.size()) /
         static_cast<double>(compress_delta(memory_under_test(), data, base, type).size());
}

}  // namespace

TEST_CASE("deltas of every type pass between the CPU, the GPU and the specification", "[codec]") {
  std::vector<ElementType> types = all_types();
  types.insert(types.end(), {ElementType::i16, ElementType::u16});
  const MemorySpace space = memory_under_test();
  u64 seed = 0;
  for (const ElementType type : types) {
    for (const size_t bytes : {0, 1, 72, 8192, 21 * 8192 + 1001}) {
      const size_t misalignment = ++seed % 3 == 0 ? 0 : seed % 9;
      CAPTURE(name_of(type), bytes, misalignment);
      Bytes base = varied_data(type, bytes / element_bytes(type), seed);
      base.resize(bytes, 7);
      const Bytes data = another_version(base, type, seed);
      const Bytes frame = compress_delta(space, data, base, type, nullptr, misalignment);
      CHECK(difference(decode_by_the_spec(frame, base), data) == "");
      check_decoding(MemorySpace::host, frame, base, data);
      check_decoding(space, compress_delta(MemorySpace::host, data, base, type), base, data,
                     misalignment);
    }
  }
}

TEST_CASE("deltas keep to their memory", "[codec][sanitize]") {
  const Kind& kind = kind_named(GENERATE("weights", "prices", "log lines"));
  const Bytes base = kind.make(8 * 8192 + 40, 1);
  const Bytes data = another_version(base, kind.type, 0);
  const MemorySpace space = memory_under_test();
  check_decoding(space, compress_delta(space, data, base, kind.type), base, data);
}

TEST_CASE("the extremes of a step survive at every width and density", "[codec]") {
  using enum ElementType;
  const ElementType type = GENERATE(u8, u16, u32, u64);
  const size_t count = 8192 / element_bytes(type);
  const Bytes base = support::random_bytes(8192, 1);
  const std::uint64_t half = std::uint64_t{1} << (8 * element_bytes(type) - 1);
  for (const size_t changes : {size_t{1}, count / 4, count / 4 + 1, count - 1, count}) {
    Bytes data = base;
    for (size_t i = 0; i < changes; ++i) {
      const std::uint64_t step = i % 64 == 0 ? half - 1 + i / 64 % 3 : 1;
      support::set_element(type, data, count - 1 - i,
                           support::element_at(type, base, count - 1 - i) + step);
    }
    CAPTURE(name_of(type), changes);
    const Bytes frame = compress_delta(memory_under_test(), data, base, type, "none");
    CHECK(entry_of(frame, 0).scheme == codec::Scheme::delta);
    CHECK(difference(decode_by_the_spec(frame, base), data) == "");
    check_decoding(memory_under_test(), frame, base, data);
  }
}

TEST_CASE("a delta is about as short as its changes allow, given as bytes too", "[codec]") {
  const Bytes base = kind_named("weights").make(512 * kib, 1);
  const ElementType type = GENERATE(ElementType::bf16, ElementType::u8);
  CHECK(delta_ratio(base, base, type) > 950);
  // A step of 1 has a sign, and its place 8.1 bits of entropy at 1%, or 2.0 at 50%.
  CHECK(delta_ratio(stepped(base, ElementType::bf16, 0.01, 1, 2), base, type) > 0.6 * 16 / 0.091);
  CHECK(delta_ratio(stepped(base, ElementType::bf16, 0.5, 1, 2), base, type) > 0.7 * 16 / 1.5);
}

TEST_CASE("a base that is of no use costs at most 0.5%", "[codec]") {
  const MemorySpace space = memory_under_test();
  for (const Kind& kind : all_kinds()) {
    const Bytes data = kind.make(GENERATE(200, 100000), 1);
    const size_t alone = compress(space, data, kind.type, nullptr).size();
    for (const Bytes& base :
         {kind.make(data.size(), 2), Bytes(data.size()), support::random_bytes(data.size(), 3)}) {
      CAPTURE(kind.name, data.size());
      const Bytes frame = compress_delta(space, data, base, kind.type);
      CHECK(frame.size() <= alone + alone / 200);
      check_decoding(space, frame, base, data);
    }
  }
}

TEST_CASE("a base with one bit flipped is refused, and the output stays as it is", "[codec]") {
  const MemorySpace space = memory_under_test();
  Bytes base = kind_named("sparse activations").make(3 * 8192 + 100, 1);
  const Bytes data = another_version(base, ElementType::f16, 0);
  const DeltaDecoder decoder(space, compress_delta(space, data, base, ElementType::f16));
  const Buffer buffer(space, base.size());
  std::mt19937_64 random(1);
  size_t refused = 0;
  for (size_t trial = 0; trial < 10000; ++trial) {
    Bytes wrong = base;
    wrong[random() % wrong.size()] ^= 1 << random() % 8;
    buffer.write(0, wrong);
    const std::string cause = decoder.run(buffer.data(), buffer.data(), buffer.size());
    if (cause.find("another base") != std::string::npos && buffer.read() == wrong) ++refused;
  }
  CHECK(refused == 10000);

  std::rotate(base.begin(), base.begin() + 8192, base.begin() + 2 * 8192L);
  buffer.write(0, base);
  CHECK_THAT(decoder.run(buffer.data(), buffer.data(), buffer.size()), mentions("another base"));
}

TEST_CASE("a delta needs its base, and another frame takes any", "[codec]") {
  const MemorySpace space = memory_under_test();
  const Bytes data = kind_named("weights").make(20000, 1);
  const Bytes frame = compress_delta(space, data, data, ElementType::bf16);
  CHECK_THROWS_WITH(decompress(space, frame, data.size()), mentions("none was given"));
  check_decoding(space, compress(space, data, ElementType::bf16, nullptr), Bytes(20000, 1), data);
  size_t bytes = 0;
  size_t frame_bytes = 0;
  CHECK(venturiGetFrameInfo(frame.data(), 32, &bytes, &frame_bytes) == venturiSuccess);
  CHECK((bytes == data.size() && frame_bytes == frame.size()));

  Bytes room(2 * data.size());
  const DeltaDecoder decoder(MemorySpace::host, frame);
  CHECK_THAT(decoder.run(room.data(), &room[2], data.size()), mentions("overlap"));
  CHECK_THAT(decoder.run(nullptr, room.data(), data.size()), mentions("base is a null"));
}

TEST_CASE("a damaged delta is refused or stays in its output, alike on both sides", "[codec]") {
  const ElementType type = GENERATE(ElementType::e4m3, ElementType::bf16, ElementType::f64);
  const Bytes base = support::random_bytes(3 * 8192 + 400, 1);
  std::mt19937_64 random(2);
  size_t refused = 0;
  for (u64 seed = 0; seed < 7; ++seed) {
    const Bytes good =
        compress_delta(MemorySpace::host, another_version(base, type, seed), base, type);
    for (int trial = 0; trial < 30; ++trial) {
      Bytes frame = good;
      damage(frame, 100, random);
      const auto decoded = [&](MemorySpace space) {
        const Guarded buffer(space, base);
        const bool fails =
            !DeltaDecoder(space, frame).run(buffer.data(), buffer.data(), base.size()).empty();
        const Bytes result = buffer.read();
        return fails ? Bytes() : result;
      };
      const Bytes on_cpu = decoded(MemorySpace::host);
      CHECK(difference(decoded(memory_under_test()), on_cpu) == "");
      refused += on_cpu.empty() ? 1 : 0;
    }
  }
  CHECK(refused > 50);
}

// The sums were made with xxHash 0.8's XXH3_64bits_withSeed().
TEST_CASE("a base's digest is the one of the specification", "[codec]") {
  const auto [bytes, digest] = GENERATE(std::pair<size_t, u64>{1, 0x893E642FC3844679},
                                        std::pair<size_t, u64>{20000, 0x0DD8AC295B1794BD});
  Bytes base(bytes);
  for (size_t i = 0; i < bytes; ++i) base[i] = static_cast<u8>(i * i / 7 + 1);
  CHECK(codec::cpu::digest_of(base) == digest);
  CHECK(load<u64>(&compress_delta(memory_under_test(), base, base, ElementType::u8)[8]) == digest);
}

#if VENTURI_WITH_CUDA
TEST_CASE("a graph keeps a copy in step by deltas, in place", "[codec-graph]") {
  constexpr size_t bytes = mib;
  Bytes data = kind_named("weights").make(bytes, 1);
  const Stream stream = make_stream();
  const Buffer input(MemorySpace::device, bytes);
  const Buffer copy(MemorySpace::device, data);
  const Buffer frame(MemorySpace::device, bound_of(bytes));
  const Buffer scratch(MemorySpace::device, sizeof(u64));
  const Buffer size(MemorySpace::pinned, sizeof(size_t));
  const Buffer fault(MemorySpace::pinned, sizeof(venturiFault_t));
  VENTURI_CUDA(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  CHECK(venturiCompressDelta(input.data(), copy.data(), bytes, venturiBfloat16, nullptr,
                             frame.data(), frame.size(), pointer_to<size_t>(size),
                             stream.get()) == venturiSuccess);
  CHECK(venturiDecompressDelta(frame.data(), frame.size(), copy.data(), copy.data(), bytes,
                               pointer_to<u64>(scratch), pointer_to<venturiFault_t>(fault),
                               stream.get()) == venturiSuccess);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  VENTURI_CUDA(cudaStreamEndCapture(stream.get(), &graph));
  VENTURI_CUDA(cudaGraphInstantiate(&executable, graph));
  for (u64 step = 0; step < 10; ++step) {
    data = stepped(data, ElementType::bf16, 0.01, 2, step);
    input.write(0, data);
    VENTURI_CUDA(cudaGraphLaunch(executable, stream.get()));
    VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
    CHECK(*pointer_to<venturiFault_t>(fault) == 0);
    CHECK(*pointer_to<size_t>(size) < bytes / 50);
    CHECK(difference(copy.read(), data) == "");
  }
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}
#endif

}  // namespace venturi::test
