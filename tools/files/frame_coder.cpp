#include "tools/files/frame_coder.hpp"

#include <array>
#include <optional>

#include "codec/cpu/codec.hpp"
#include "codec/gpu/codec.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::files {
namespace {

/// Completes a job with one operand and one result.
codec::Operand connect(codec::Work& work, const u8* input, size_t input_bytes, u8* result,
                       bool decodes) {
  (decodes ? work.output : work.frame) = result;
  return {input, decodes ? input_bytes : codec::Operand::plain};
}

/// That of most of the frame's tiles if those are floats, which finds them in bytes.
ElementType type_shown_by(std::span<const u8> frame, const codec::Work& work, size_t bytes) {
  std::array<u64, element_type_names.size()> tiles{};
  for (u64 index = 0; index < codec::tile_count(bytes); ++index) {
    const auto entry = load<codec::TileEntry>(&frame[codec::entry_offset(index)]);
    if (entry.scheme == codec::Scheme::floats &&
        2 * ++tiles.at(static_cast<size_t>(entry.type)) > codec::tile_count(bytes))
      return entry.type;
  }
  return work.type;
}

}  // namespace

#if VENTURI_WITH_CUDA
/// It works on the default stream, which the buffers' copies wait for.
class FrameCoder::Gpu {
 public:
  explicit Gpu(size_t bytes)
      : input_(MemorySpace::device, bytes), output_(MemorySpace::device, bytes) {}

  size_t run(codec::Work work, std::span<const u8> input, std::span<const u8> base, u8* result,
             bool decodes) {
    input_.write(0, input);
    outcome_.write(0, support::Bytes(outcome_.size()));
    const codec::Operand operand =
        connect(work, input_.data(), input.size(), output_.data(), decodes);
    if (!base.empty()) work.base = on_device(base);
    launcher_.launch({work, {&operand, 1}},
                     reinterpret_cast<codec::gpu::Outcome*>(outcome_.data()));
    const auto outcome = load<codec::gpu::Outcome>(outcome_.read().data());
    codec::throw_if_faulty(outcome.fault);
    copy_memory(MemorySpace::device, result, output_.data(),
                decodes ? work.bytes : outcome.frame_bytes);
    return outcome.frame_bytes;
  }

 private:
  const u8* on_device(std::span<const u8> base) {
    if (!base_) base_.emplace(MemorySpace::device, input_.size());
    base_->write(0, base);
    return base_->data();
  }

  support::Buffer input_;
  std::optional<support::Buffer> base_;
  support::Buffer output_;
  support::Buffer outcome_{MemorySpace::device, sizeof(codec::gpu::Outcome)};
  codec::gpu::Launcher launcher_{nullptr};
};
#else
class FrameCoder::Gpu {
 public:
  explicit Gpu(size_t /*bytes*/) { throw_no_cuda(); }
  static size_t run(codec::Work, std::span<const u8>, std::span<const u8>, u8*, bool) {
    throw_no_cuda();
  }
};
#endif

FrameCoder::FrameCoder(MemorySpace space, size_t max_bytes)
    : result_(MemorySpace::host, codec::max_frame_bytes(max_bytes)),
      gpu_(space == MemorySpace::device ? std::make_unique<Gpu>(result_.size()) : nullptr) {}

FrameCoder::~FrameCoder() = default;

size_t FrameCoder::run(codec::Work work, std::span<const u8> input, std::span<const u8> base,
                       bool decodes) {
  if (input.size() > result_.size() || codec::max_frame_bytes(work.bytes) > result_.size()) {
    throw Error(Status::internal_error, "a block is larger than its coder was made for");
  }
  if (!base.empty()) work.base_use = codec::BaseUse::named;
  if (gpu_) return gpu_->run(work, input, base, result_.data(), decodes);
  const codec::Operand operand = connect(work, input.data(), input.size(), result_.data(), decodes);
  work.base = base.data();
  return codec::cpu::run({work, {&operand, 1}});
}

std::span<const u8> FrameCoder::encode(std::span<const u8> block, codec::Work work,
                                       std::span<const u8> base) {
  work.bytes = block.size();
  return {result_.data(), run(work, block, base, false)};
}

std::span<const u8> FrameCoder::encode_for_file(std::span<const u8> block, const codec::Work& work,
                                                std::span<const u8> base, size_t group_bytes) {
  const std::span<const u8> frame = encode(block, work, base);
  if (work.codec != Codec::automatic || block.size() < codec::tile_bytes) return frame;
  const ElementType type = group_bytes > 1 ? work.type : type_shown_by(frame, work, block.size());
  // A frame decodes faster, so it has to be beaten by a little.
  const std::span<const u8> code =
      fields_.encode(block, type, group_bytes, frame.size() - frame.size() / 500);
  return code.empty() ? frame : code;
}

std::span<u8> FrameCoder::decode(std::span<const u8> frame, size_t bytes,
                                 std::span<const u8> base) {
  if (!FieldCoder::is_field_code(frame)) {
    run({.bytes = bytes}, frame, base, true);
  } else if (bytes > result_.size() || !fields_.decode(frame, {result_.data(), bytes})) {
    throw codec::FrameError(codec::Fault::bad_code);
  }
  return {result_.data(), bytes};
}

}  // namespace venturi::files
