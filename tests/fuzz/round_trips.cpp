// A type, a codec and any bytes: they come back exactly.
#include <lz4.h>

#include "codec/catalog.hpp"
#include "codec/stages/lz4_encoder.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace venturi::fuzz {
namespace {

/// The GPU's encoder, as a team on the CPU.
void check_lz4_encoder(std::span<const u8> tile) {
  const auto bytes = static_cast<u32>(tile.size());
  codec::cpu::with_team([&](codec::Team& team) {
    std::ranges::copy(tile, team.scratch.tile);
    const u32 end = codec::lz4::Encoder(team, bytes).encode(0, codec::payload_room(bytes));
    if (end == codec::no_fit) return;
    Bytes decoded(bytes);
    LZ4_decompress_safe(reinterpret_cast<char*>(team.scratch.payload),
                        reinterpret_cast<char*>(decoded.data()), static_cast<int>(end),
                        static_cast<int>(bytes));
    require(std::ranges::equal(decoded, tile), "liblz4 decodes the block");
  });
}

void check_round_trip(std::span<const u8> input) {
  if (input.size() < 3) return;
  const auto type = static_cast<ElementType>(input[0] % element_type_names.size());
  const auto codec = static_cast<Codec>(input[1] % codec::codec_names().size());
  const Bytes data(input.begin() + 2, input.end());
  require(decode(encode(data, type, codec), data.size()) == data, "the data comes back");
  if (codec == Codec::automatic) {
    // Zeros stand for bytes that have not changed.
    const Bytes base = usual_base(data.size());
    Bytes later(data.size());
    std::ranges::transform(data, base, later.begin(), std::bit_xor());
    require(decode_delta(encode_delta(later, base, type), base) == later, "a delta comes back");
  }
  if (name_of(codec) == "lz4" && data.size() <= codec::tile_bytes) check_lz4_encoder(data);
}

}  // namespace
}  // namespace venturi::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  venturi::fuzz::check_round_trip({data, size});
  return 0;
}
