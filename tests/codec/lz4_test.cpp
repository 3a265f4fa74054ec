#include <lz4.h>
#include <lz4hc.h>

#include <random>

#include "codec/stages/lz4_decoder.hpp"
#include "codec/stages/lz4_encoder.hpp"
#include "tests/codec/coder.hpp"
#include "tests/harness/kinds.hpp"

namespace venturi::test {
namespace {

using codec::tile_bytes;

char* text(Bytes& bytes) { return reinterpret_cast<char*>(bytes.data()); }

// These two run the GPU's code: on a GPU, or else as a team on the CPU.

/// Empty if the block would be no shorter than the tile.
Bytes our_block(const Bytes& tile) {
  if (memory_under_test() == MemorySpace::device) {
    const Bytes frame = Coder().encode(ElementType::u8, tile, codec_named("lz4"));
    if (entry_of(frame, 0).scheme == codec::Scheme::raw) return {};
    const Bytes payload = payload_of(frame, 0);
    return {&payload[2], &payload[2] + load<u16>(payload.data())};
  }
  return codec::cpu::with_team([&](codec::Team& team) {
    std::ranges::copy(tile, team.scratch.tile);
    const auto bytes = static_cast<u32>(tile.size());
    const u32 end = codec::lz4::Encoder(team, bytes).encode(2, codec::payload_room(bytes));
    return end == codec::no_fit ? Bytes()
                                : Bytes(team.scratch.payload + 2, team.scratch.payload + end);
  });
}

/// Empty if the block is refused.
Bytes our_tile(const Bytes& block, size_t bytes) {
  Bytes payload(2 + block.size());
  store(payload.data(), static_cast<u16>(block.size()));
  std::ranges::copy(block, payload.begin() + 2);
  if (memory_under_test() == MemorySpace::device) {
    try {
      return Coder().decode(frame_with(codec_named("lz4"), ElementType::u8, payload, bytes), bytes);
    } catch (const codec::FrameError& error) {
      CHECK(error.fault() == codec::Fault::bad_lz4_block);
      return {};
    }
  }
  return codec::cpu::with_team([&](codec::Team& team) {
    std::ranges::copy(payload, team.scratch.payload);
    const bool valid = codec::lz4::Decoder(team, 2, static_cast<u32>(payload.size()))
                           .decode(static_cast<u32>(bytes));
    return valid ? Bytes(team.scratch.tile, team.scratch.tile + bytes) : Bytes();
  });
}

/// Literals, and matches of all lengths and distances.
Bytes repetitive_tile(std::mt19937_64& random) {
  const size_t bytes = random() % 2 == 0 ? tile_bytes : 100 + random() % (tile_bytes - 100);
  const u64 longest_literals = 1 + random() % (u64{2} << random() % 10);
  const u64 longest_match = 4 + random() % (u64{4} << random() % 11);
  Bytes tile = {0};
  while (tile.size() < bytes) {
    for (u64 n = random() % longest_literals; n > 0; --n)
      tile.push_back(random() % 8 == 0 ? 0xFF : static_cast<u8>(random()));
    const size_t distance = 1 + random() % std::min(tile.size(), size_t{1} << random() % 14);
    for (u64 n = random() % longest_match; n > 0; --n) tile.push_back(tile[tile.size() - distance]);
  }
  tile.resize(bytes);
  return tile;
}

/// Returns the size of our blocks over that of liblz4's.
double exchange_blocks(size_t first, size_t end) {
  std::mt19937_64 random(1);
  size_t our_bytes = 0;
  size_t their_bytes = 0;
  for (size_t trial = first; trial < end; ++trial) {
    CAPTURE(trial);
    Bytes tile = trial < all_kinds().size() ? all_kinds()[trial].make(tile_bytes, 1)
                                            : repetitive_tile(random);
    const auto size = static_cast<int>(tile.size());
    Bytes ours = our_block(tile);
    Bytes decoded(tile.size());
    if (!ours.empty()) {
      CHECK(LZ4_decompress_safe(text(ours), text(decoded), static_cast<int>(ours.size()), size) ==
            size);
      CHECK(difference(decoded, tile) == "");
    }
    our_bytes += ours.empty() ? tile.size() : ours.size();
    for (const bool thorough : {false, true}) {
      Bytes theirs(tile.size() - 32);
      const auto room = static_cast<int>(theirs.size());
      theirs.resize(static_cast<size_t>(
          thorough ? LZ4_compress_HC(text(tile), text(theirs), size, room, LZ4HC_CLEVEL_MAX)
                   : LZ4_compress_default(text(tile), text(theirs), size, room)));
      if (!theirs.empty()) CHECK(difference(our_tile(theirs, tile.size()), tile) == "");
      if (!thorough) their_bytes += theirs.empty() ? tile.size() : theirs.size();
    }
  }
  return static_cast<double>(our_bytes) / static_cast<double>(their_bytes);
}

}  // namespace

TEST_CASE("liblz4 decodes the GPU's blocks, and the GPU liblz4's", "[codec]") {
  CHECK(exchange_blocks(0, 200) < 1.02);
}

TEST_CASE("a few of those blocks, for the sanitizers", "[codec][sanitize]") {
  exchange_blocks(all_kinds().size() - 4, all_kinds().size() + 20);
}

TEST_CASE("the GPU refuses each way in which an LZ4 block can be wrong", "[codec][sanitize]") {
  // One literal, 94 repeats of it, and five literals.
  const Bytes good = {0x1F, 'a', 1, 0, 75, 0x50, 'b', 'c', 'd', 'e', 'f'};
  const std::string expected = std::string(95, 'a') + "bcdef";
  CHECK(difference(our_tile(good, 100), Bytes(expected.begin(), expected.end())) == "");
  const auto with = [&](size_t index, u8 value) {
    Bytes block = good;
    block[index] = value;
    return block;
  };
  CHECK(our_tile(good, 99).empty());
  CHECK(our_tile(good, 101).empty());
  CHECK(our_tile({}, 100).empty());
  CHECK(our_tile(with(2, 0), 100).empty());     // No distance.
  CHECK(our_tile(with(2, 2), 100).empty());     // From before the tile.
  CHECK(our_tile(with(4, 255), 100).empty());   // Beyond the tile.
  CHECK(our_tile(with(5, 0x60), 101).empty());  // Literals beyond the block.
  CHECK(our_tile({0x1F, 'a', 1, 0, 80}, 100).empty());
  CHECK(our_tile({0x1F, 'a', 1, 0, 79, 0x10, 'b'}, 100).empty());
  CHECK(our_tile(Bytes(4000, 0xFF), tile_bytes).empty());
}

}  // namespace venturi::test
