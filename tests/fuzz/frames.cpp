// Any bytes as a frame: they decode or are refused, alike by every version of the decoders.
#include <lz4.h>

#include "codec/cpu/vectors.hpp"
#include "codec/stages/lz4_decoder.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace venturi::fuzz {
namespace {

/// The GPU's decoder, as a team on the CPU. What it takes, liblz4 must take too.
void check_lz4_block(std::span<const u8> block, u32 bytes) {
  codec::cpu::with_team([&](codec::Team& team) {
    std::ranges::copy(block, team.scratch.payload + 2);
    if (!codec::lz4::Decoder(team, 2, static_cast<u32>(2 + block.size())).decode(bytes)) return;
    std::vector<char> expected(bytes + 1);
    const int size =
        LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()), expected.data(),
                            static_cast<int>(block.size()), static_cast<int>(bytes));
    require(size == static_cast<int>(bytes) &&
                std::memcmp(expected.data(), team.scratch.tile, bytes) == 0,
            "liblz4 decodes the block alike");
  });
}

void check_frame(std::span<const u8> frame) {
  const size_t claimed = frame.size() < sizeof(codec::FrameHeader)
                             ? 0
                             : load<codec::FrameHeader>(frame.data()).raw_bytes;
  const size_t bytes = claimed % (size_t{8} * codec::tile_bytes);
  const bool has_base = claimed != 0 && load<codec::FrameHeader>(frame.data()).flags != 0;
  const auto decode = [&] {
    return has_base ? decode_delta(frame, usual_base(bytes)) : fuzz::decode(frame, bytes);
  };
  const std::optional<Bytes> decoded = decode();
  const bool used = codec::cpu::uses_avx2().exchange(false);
  require(decode() == decoded, "the portable code decodes alike");
  codec::cpu::uses_avx2() = used;

  const size_t block = codec::first_payload_offset(1) + 2;
  if (frame.size() < block || bytes == 0 || bytes > codec::tile_bytes) return;
  const size_t length = load<u16>(&frame[block - 2]);
  if (length <= std::min<size_t>(frame.size() - block, codec::tile_bytes - 2)) {
    check_lz4_block(frame.subspan(block, length), static_cast<u32>(bytes));
  }
}

}  // namespace
}  // namespace venturi::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  venturi::fuzz::check_frame({data, size});
  return 0;
}
