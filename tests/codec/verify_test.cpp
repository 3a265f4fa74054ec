#include "codec/checksum.hpp"
#include "tests/codec/coder.hpp"
#include "tests/harness/kinds.hpp"

namespace venturi::test {
namespace {

Bytes encode(const Coder& coder, ElementType type, const Bytes& data) {
  return coder.run({.bytes = data.size(), .type = type, .verifies = true}, {{data}}, false, true)
      .frame;
}

Bytes decode(const Coder& coder, const Bytes& frame, size_t bytes) {
  return coder.run({.bytes = bytes, .verifies = true}, {{frame, true}}, true, false).buffer;
}

}  // namespace

TEST_CASE("CPU and GPU accept each other's checksums, and other decoders pass over them",
          "[codec][sanitize]") {
  const size_t bytes = GENERATE(1, 7, 8, 8191, 8192, 8193, 50001);
  const Bytes data = varied_data(ElementType::e4m3, bytes, bytes);
  const Bytes frame = encode(Coder(), ElementType::e4m3, data);
  CHECK(difference(decode(cpu_coder, frame, bytes), data) == "");
  CHECK(difference(decode(Coder(), encode(cpu_coder, ElementType::e4m3, data), bytes), data) == "");
  CHECK(difference(Coder().decode(frame, bytes), data) == "");
}

TEST_CASE("a checksum finds what the format cannot", "[codec][sanitize]") {
  const Bytes data = support::random_bytes(size_t{2} * codec::tile_bytes, 1);
  const Bytes frame = encode(cpu_coder, ElementType::u8, data);
  Bytes flipped = frame;
  flipped.back() ^= 1;
  Bytes swapped = frame;
  for (const size_t tile : {0, 1}) {
    store(&swapped[codec::entry_offset(tile)], entry_of(frame, 1 - tile));
    std::memcpy(&swapped[codec::checksum_offset(data.size(), tile)],
                &frame[codec::checksum_offset(data.size(), 1 - tile)], 4);
  }
  for (const Bytes& bad : {flipped, swapped}) {
    CHECK(Coder().decode(bad, data.size()) != data);
    CHECK_THROWS_WITH(decode(Coder(), bad, data.size()), mentions("checksum"));
    CHECK_THROWS_WITH(Coder().run({.bytes = data.size(), .verifies = true},
                                  {{frame, true}, {bad, true}}, true, false),
                      mentions("checksum"));
  }
}

TEST_CASE("no damaged frame of any scheme decodes to other bytes", "[codec][damage]") {
  std::mt19937_64 random(1);
  const std::vector<Kind>& kinds = all_kinds();
  size_t refused = 0;
  const size_t count = trials(300, 10000);
  for (size_t trial = 0; trial < count; ++trial) {
    const Kind& kind = kinds[trial % kinds.size()];
    const Bytes data = kind.make(8 * (8 + random() % 2500), random());
    Bytes frame = encode(cpu_coder, kind.type, data);
    damage(frame, 96, random);
    try {
      const std::string wrong = difference(decode(Coder(), frame, data.size()), data);
      REQUIRE(wrong == "");
    } catch (const codec::FrameError&) {
      ++refused;
    }
  }
  std::printf("%zu damaged frames: %zu refused, and the rest decoded to the right bytes\n", count,
              refused);
  CHECK(refused > count * 3 / 4);
}

}  // namespace venturi::test
