#include <random>

#include "tests/codec/coder.hpp"
#include "tests/harness/kinds.hpp"

namespace venturi::test {
namespace {

/// Empty if the frame is refused.
Bytes attempt(const Coder& coder, const Bytes& frame, size_t bytes) {
  try {
    return coder.decode(frame, bytes);
  } catch (const codec::FrameError&) {
    return {};
  }
}

/// Returns whether the damaged frame was refused.
bool check_damaged(Bytes frame, size_t bytes, std::mt19937_64& random) {
  damage(frame, 96, random);
  const Bytes decoded = attempt(Coder(), frame, bytes);
  const Bytes by_cpu = attempt(cpu_coder, frame, bytes);
  // liblz4 takes some blocks that its format forbids, such as one with a distance of 0.
  bool has_lz4 = false;
  for (u64 tile = 0; tile < codec::tile_count(bytes); ++tile) {
    const Codec codec = codec::codec_of(entry_of(frame, tile).scheme);
    has_lz4 = has_lz4 || codec == codec_named("lz4") || codec == codec_named("lz4-huffman");
  }
  if (!has_lz4 || !decoded.empty()) CHECK(difference(decoded, by_cpu) == "");
  return decoded.empty();
}

}  // namespace

TEST_CASE("mutated float frames decode or are refused, alike on CPU and GPU", "[codec][sanitize]") {
  const ElementType type = GENERATE(from_range(float_types()));
  std::mt19937_64 random(static_cast<u64>(type));
  size_t refused = 0;
  for (int trial = 0; trial < 100; ++trial) {
    CAPTURE(name_of(type), trial);
    const Bytes data = varied_data(type, 1 + random() % 3000, random());
    refused +=
        check_damaged(cpu_coder.encode(type, data, codec_named("float")), data.size(), random) ? 1
                                                                                               : 0;
  }
  CHECK(refused > 20);
}

TEST_CASE("so do the first release's", "[codec][sanitize]") {
  std::mt19937_64 random(1);
  size_t refused = 0;
  for (const Bytes& frame : version1_frames()) {
    const size_t bytes = load<codec::FrameHeader>(frame.data()).raw_bytes;
    for (int trial = 0; trial < 60; ++trial) refused += check_damaged(frame, bytes, random) ? 1 : 0;
  }
  CHECK(refused > 100);
}

TEST_CASE("so do the mutated frames of every scheme", "[codec][sanitize]") {
  const Kind kind = GENERATE(from_range(all_kinds()));
  std::mt19937_64 random(kind.name.size());
  size_t refused = 0;
  for (int trial = 0; trial < 60; ++trial) {
    CAPTURE(kind.name, trial);
    const Bytes data =
        kind.make(trial % 2 == 0 ? codec::tile_bytes : 8 * (8 + random() % 1500), random());
    refused += check_damaged(cpu_coder.encode(kind.type, data, codec_named(kind.codec)),
                             data.size(), random)
                   ? 1
                   : 0;
  }
  CHECK(refused > 10);
}

TEST_CASE("each scheme names what is wrong with its payload", "[codec][sanitize]") {
  const auto damaged = [](const char* name, const Bytes& start, size_t at = 0) {
    const Kind& kind = kind_named(name);
    Bytes frame =
        cpu_coder.encode(kind.type, kind.make(codec::tile_bytes, 1), codec_named(kind.codec));
    std::ranges::copy(start, &frame.at(codec::first_payload_offset(codec::tile_bytes) + at));
    return Coder().decode(frame, codec::tile_bytes);
  };
  CHECK_THROWS_WITH(damaged("sorted keys", {0xFF, 0xFF, 0xFF, 0xFF}), mentions("tile's header"));
  CHECK_THROWS_WITH(damaged("sorted keys", {0x00, 0x00, 0x81, 0x40}), mentions("tile's size"));
  CHECK_THROWS_WITH(damaged("prices", {23}), mentions("tile's header"));
  CHECK_THROWS_WITH(damaged("prices", {3}, 1), mentions("tile's header"));
  CHECK_THROWS_WITH(damaged("letters", {1}), mentions("tile's header"));
  CHECK_THROWS_WITH(damaged("letters", {0x11, 0x11}, 36), mentions("prefix code"));
  CHECK_THROWS_WITH(damaged("repeated noise", {0xFF, 0xFF}), mentions("tile's size"));
  CHECK_THROWS_WITH(damaged("repeated noise", {0x0F, 0xFF, 0xFF}, 2), mentions("LZ4 block"));
  CHECK_THROWS_WITH(damaged("log lines", {0xFF, 0xFF}), mentions("tile's header"));
}

}  // namespace venturi::test
