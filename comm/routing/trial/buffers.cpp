#include "comm/routing/trial/buffers.hpp"

#include <random>

#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#endif

namespace venturi {
namespace {

/// The codec looks at 8 KiB at a time, so repeating them does not help it. No chunk is a multiple.
constexpr size_t sample_bytes = 64 * kib + 12;

std::vector<u8> make_tensor(ElementType type, int rank) {
  const size_t width = element_bytes(type);
  std::mt19937 shared(1);  // NOLINT(cert-msc*): all ranks need the same.
  std::mt19937 own(static_cast<unsigned>(rank));
  std::normal_distribution<float> normal(0, 0.02F);
  std::vector<u8> tensor(sample_bytes);
  for (size_t at = 0; at < tensor.size(); at += width) {
    // The ranks differ only in the lowest bits, which no scheme shrinks.
    const u32 bits = same_bits<u32>(normal(shared)) >> (32 - 8 * width) ^ (own() & 15);
    std::memcpy(&tensor[at], &bits, width);
  }
  return tensor;
}

/// It has no NaN and nothing subnormal, which would slow a CPU.
std::vector<u8> make_noise(ElementType type, int rank) {
  std::mt19937 random(static_cast<unsigned>(rank));
  std::vector<u8> noise(sample_bytes);
  std::ranges::generate(noise, random);
  for (size_t top = element_bytes(type) - 1; top < noise.size(); top += element_bytes(type))
    noise[top] = static_cast<u8>((noise[top] & 0x80) | (1 + noise[top] % 126));
  return noise;
}

}  // namespace

TrialBuffers::TrialBuffers(int device, ElementType type, int rank)
    : stream_(make_own_stream(device)),
      memory_(stream_ ? MemorySpace::device : MemorySpace::host, 3 * largest_trial_bytes),
      samples_{make_tensor(type, rank), make_noise(type, rank)} {}

u8* TrialBuffers::input(Sample sample, u64 bytes) {
  u8* const start = memory_.data();
  if (sample == sample_ && bytes <= filled_bytes_) return start;
  copy(start, samples_.at(static_cast<size_t>(sample)).data(), sample_bytes);
  for (u64 done = sample_bytes; done < bytes; done *= 2)
    copy(start + done, start, std::min(done, bytes - done));
  synchronise();
  sample_ = sample;
  filled_bytes_ = bytes;
  return start;
}

u8* TrialBuffers::output(Side side) const {
  return memory_.data() + (1 + static_cast<size_t>(side)) * largest_trial_bytes;
}

bool TrialBuffers::outputs_agree(u64 bytes) const {
  if (!stream_) return std::memcmp(output(Side::stock), output(Side::ours), bytes) == 0;
  std::vector<u8> stock(mib);
  std::vector<u8> ours(mib);
  for (u64 at = 0; at < bytes && stock == ours; at += mib) {
    copy(stock.data(), output(Side::stock) + at, std::min<u64>(mib, bytes - at));
    copy(ours.data(), output(Side::ours) + at, std::min<u64>(mib, bytes - at));
    synchronise();
  }
  return stock == ours;
}

void TrialBuffers::clear_outputs(u64 bytes) const {
  for (const Side side : {Side::stock, Side::ours}) {
    if (!stream_) std::memset(output(side), 0, bytes);
#if VENTURI_WITH_CUDA
    if (stream_) VENTURI_CUDA(cudaMemsetAsync(output(side), 0, bytes, stream()));
#endif
  }
  synchronise();
}

void TrialBuffers::copy(void* to, const void* from, u64 bytes) const {
  if (!stream_) std::memcpy(to, from, bytes);
#if VENTURI_WITH_CUDA
  if (stream_) VENTURI_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()));
#endif
}

void TrialBuffers::synchronise() const {
#if VENTURI_WITH_CUDA
  if (stream_) VENTURI_CUDA(cudaStreamSynchronize(stream()));
#endif
}

}  // namespace venturi
