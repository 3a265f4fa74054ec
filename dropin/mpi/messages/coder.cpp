#include "dropin/mpi/messages/coder.hpp"

#include "codec/checksum.hpp"
#include "codec/cpu/codec.hpp"
#include "codec/gpu/codec.hpp"
#include "comm/routing/tuning.hpp"
#include "dropin/mpi/buffers.hpp"
#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#endif

namespace venturi::dropin::messages {
namespace {

constexpr u64 slot_bytes = codec::max_frame_bytes(tuning::cpu_chunk_bytes) +
                           codec::checksum_table_bytes(tuning::cpu_chunk_bytes);

MemorySpace frame_space_of(int device) {
  return device == no_device ? MemorySpace::host : MemorySpace::pinned;
}

}  // namespace

struct Coder::Processor {
  /// Null where a forwarded message would be copied on the default stream. An MPI that takes device
  /// memory waits for none of the program's streams.
  std::shared_ptr<CUstream_st> stream;
  Block scratch;
  Block outcome;
  std::optional<codec::gpu::Launcher> launcher;
};

Coder::Coder(const Options& options, u64 budget_bytes)
    : codec_(options.codec), verifies_(options.verify), slots_left_(budget_bytes / slot_bytes) {}

Coder::~Coder() = default;

void Coder::prepare(int device) {
  if (processors_.contains(device)) return;
  const DeviceScope scope(device);
  auto processor = std::make_unique<Processor>();
  processor->scratch = Block(frame_space_of(device), slot_bytes);
#if VENTURI_WITH_CUDA
  if (device != no_device) {
    processor->outcome = Block(MemorySpace::pinned, sizeof(codec::gpu::Outcome));
    if (!mpi_misses_gpu()) processor->stream = make_own_stream(device);
    processor->launcher.emplace(processor->stream.get());
  }
#endif
  processors_[device] = std::move(processor);
}

Slot Coder::take_slot(int device) {
  std::vector<Block>& free = free_slots_[frame_space_of(device)];
  if (free.empty()) {
    if (slots_left_ == 0) return nullptr;
    --slots_left_;
    try {
      const DeviceScope scope(device);
      free.emplace_back(frame_space_of(device), slot_bytes);
    } catch (const Error&) {
      return nullptr;
    }
  }
  Slot slot(new Block(std::move(free.back())), [&free](Block* block) {
    free.push_back(std::move(*block));
    delete block;
  });
  free.pop_back();
  return slot;
}

u64 Coder::encode(codec::Work work, const u8* input, int device, const Slot& slot) {
  work.codec = codec_;
  work.frame = slot->data();
  return run(work, {input}, device);
}

void Coder::decode(codec::Operand frame, bool is_in_slot, std::span<u8> output, int device) {
  if (!is_in_slot && (device != no_device || frame.data == output.data())) {
    u8* const scratch = processors_.at(device)->scratch.data();
    std::memcpy(scratch, frame.data, frame.frame_bytes);
    frame.data = scratch;
  }
  run({.bytes = output.size(), .output = output.data()}, frame, device);
}

void Coder::copy(void* to, const void* from, u64 bytes, int device) {
  if (device == no_device) std::memcpy(to, from, bytes);
#if VENTURI_WITH_CUDA
  if (device == no_device) return;
  const DeviceScope scope(device);
  CUstream_st* const stream = processors_.at(device)->stream.get();
  VENTURI_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
  VENTURI_CUDA(cudaStreamSynchronize(stream));
#endif
}

u64 Coder::run(codec::Work work, codec::Operand operand, [[maybe_unused]] int device) {
  work.verifies = verifies_;
  const codec::Job job{work, {&operand, 1}};
#if VENTURI_WITH_CUDA
  if (device != no_device) {
    const DeviceScope scope(device);
    Processor& gpu = *processors_.at(device);
    auto* const outcome = new (gpu.outcome.data()) codec::gpu::Outcome{};
    gpu.launcher->launch(job, outcome);
    VENTURI_CUDA(cudaStreamSynchronize(gpu.stream.get()));
    codec::throw_if_faulty(outcome->fault);
    return outcome->frame_bytes;
  }
#endif
  return codec::cpu::run(job);
}

}  // namespace venturi::dropin::messages
