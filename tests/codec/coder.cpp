#include "tests/codec/coder.hpp"

#include "codec/cpu/codec.hpp"
#if VENTURI_WITH_CUDA
#include "codec/gpu/codec.hpp"
#endif

namespace venturi::test {
namespace {

size_t run_job([[maybe_unused]] MemorySpace space, const codec::Job& job) {
#if VENTURI_WITH_CUDA
  if (space == MemorySpace::device) {
    // One launcher for all tests, so that a job that leaves it unclean spoils the next.
    static auto* const launcher = new codec::gpu::Launcher(nullptr);
    const Buffer result(space, Bytes(sizeof(codec::gpu::Outcome)));
    launcher->launch(job, reinterpret_cast<codec::gpu::Outcome*>(result.data()));
    const auto outcome = load<codec::gpu::Outcome>(result.read().data());
    codec::throw_if_faulty(outcome.fault);
    return outcome.frame_bytes;
  }
#endif
  return codec::cpu::run(job);
}

}  // namespace

Outputs Coder::run(codec::Work work, const std::vector<Input>& inputs, bool to_buffer,
                   bool to_frame) const {
  // Each input ends with its allocation, so that a sanitizer sees a read beyond it.
  std::vector<Buffer> device_copies;
  std::vector<Bytes> host_copies;
  std::vector<codec::Operand> operands;
  for (const Input& input : inputs) {
    const size_t lead = input.is_frame ? 0 : misalignment;
    Bytes& copy = host_copies.emplace_back(lead + input.bytes.size());
    std::ranges::copy(input.bytes, copy.data() + lead);
    const u8* data =
        space == MemorySpace::host ? copy.data() : device_copies.emplace_back(space, copy).data();
    operands.push_back({data + lead, input.is_frame ? input.bytes.size() : codec::Operand::plain});
  }
  const Guarded buffer(space, Bytes(to_buffer ? work.bytes : 0, 0xEE), misalignment);
  const Guarded frame(space, Bytes(to_frame ? codec::max_frame_bytes(work.bytes) : 0, 0xEE));
  if (to_buffer) work.output = buffer.data();
  if (to_frame) work.frame = frame.data();
  size_t frame_bytes = 0;
  try {
    frame_bytes = run_job(space, {work, operands});
  } catch (...) {
    static_cast<void>(buffer.read());  // Checks the guards.
    throw;
  }
  Outputs outputs{buffer.read(), frame.read()};
  REQUIRE(frame_bytes <= outputs.frame.size());
  outputs.frame.resize(frame_bytes);
  return outputs;
}

Bytes in_tile_order(const Bytes& frame) {
  const u64 raw_bytes = load<codec::FrameHeader>(frame.data()).raw_bytes;
  Bytes ordered(frame.data(), frame.data() + codec::first_payload_offset(raw_bytes));
  for (u64 tile = 0; tile < codec::tile_count(raw_bytes); ++tile) {
    auto entry = load<codec::TileEntry>(&frame[codec::entry_offset(tile)]);
    const u8* payload = &frame.at(size_t{entry.offset_units} * codec::frame_unit);
    entry.offset_units = static_cast<u32>(ordered.size() / codec::frame_unit);
    store(&ordered[codec::entry_offset(tile)], entry);
    ordered.insert(ordered.end(), payload,
                   payload + size_t{entry.payload_units} * codec::frame_unit);
  }
  return ordered;
}

}  // namespace venturi::test
