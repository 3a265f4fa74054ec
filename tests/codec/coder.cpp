#include "tests/codec/coder.hpp"

#include "codec/checksum.hpp"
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
  std::vector<u64> factors;
  for (const Input& input : inputs) {
    factors.push_back(input.factor);
    const size_t lead = input.is_frame ? 0 : misalignment;
    Bytes& copy = host_copies.emplace_back(lead + input.bytes.size());
    std::ranges::copy(input.bytes, copy.data() + lead);
    const u8* data =
        space == MemorySpace::host ? copy.data() : device_copies.emplace_back(space, copy).data();
    operands.push_back({data + lead, input.is_frame ? input.bytes.size() : codec::Operand::plain});
  }
  const Guarded buffer(space, Bytes(to_buffer ? work.bytes : 0, 0xEE), misalignment);
  const size_t room = codec::max_frame_bytes(work.bytes) +
                      (work.verifies ? codec::checksum_table_bytes(work.bytes) : 0);
  const Guarded frame(space, Bytes(to_frame ? room : 0, 0xEE));
  if (to_buffer) work.output = buffer.data();
  if (to_frame) work.frame = frame.data();
  size_t frame_bytes = 0;
  try {
    frame_bytes = run_job(space, {work, operands, factors});
  } catch (...) {
    static_cast<void>(buffer.read());  // Checks the guards.
    throw;
  }
  Outputs outputs{buffer.read(), frame.read()};
  REQUIRE(frame_bytes <= outputs.frame.size());
  outputs.frame.resize(frame_bytes);
  return outputs;
}

std::vector<Codec> compressing_codecs() {
  std::vector<Codec> codecs;
  for (size_t i = 0; i < codec::codec_names().size(); ++i) codecs.push_back(static_cast<Codec>(i));
  std::erase(codecs, Codec::none);
  return codecs;
}

codec::TileEntry entry_of(const Bytes& frame, u64 tile) {
  return load<codec::TileEntry>(&frame.at(codec::entry_offset(tile)));
}

Bytes payload_of(const Bytes& frame, u64 tile) {
  const codec::TileEntry entry = entry_of(frame, tile);
  const u8* payload = &frame.at(size_t{entry.offset_units} * codec::frame_unit);
  return {payload, payload + size_t{entry.payload_units} * codec::frame_unit};
}

Bytes frame_with(Codec codec, ElementType type, Bytes payload, size_t bytes) {
  payload.resize(round_up<size_t>(payload.size(), codec::frame_unit));
  Bytes frame(codec::first_payload_offset(bytes));
  store(frame.data(), codec::make_header(bytes, frame.size() + payload.size()));
  store(&frame[codec::entry_offset(0)],
        codec::make_entry(frame.size(), static_cast<u32>(payload.size()), codec::scheme_of(codec),
                          type));
  frame.insert(frame.end(), payload.begin(), payload.end());
  return frame;
}

std::string tile_difference(const Bytes& frame, ElementType type, const Bytes& data, Codec codec) {
  const auto name = [](const codec::TileEntry& entry) {
    return name_of(codec::codec_of(entry.scheme));
  };
  for (u64 tile = 0; tile < codec::tile_count(data.size()); ++tile) {
    const u8* const start = &data[tile * codec::tile_bytes];
    const Bytes other =
        cpu_coder.encode(type, {start, start + codec::bytes_in_tile(data.size(), tile)}, codec);
    const codec::TileEntry ours = entry_of(frame, tile);
    const codec::TileEntry theirs = entry_of(other, 0);
    if (name(ours).starts_with("lz4") || name(theirs).starts_with("lz4")) continue;
    const std::string payloads = difference(payload_of(frame, tile), payload_of(other, 0));
    if (ours.scheme == theirs.scheme && ours.type == theirs.type && payloads.empty()) continue;
    return concat("tile ", tile, " is ", name(ours), ' ', name_of(ours.type), " for ", name(theirs),
                  ' ', name_of(theirs.type), ": ", payloads);
  }
  return {};
}

}  // namespace venturi::test
