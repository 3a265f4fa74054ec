// The data of a trial, on a GPU or in host memory. Only its destruction waits for the
// program's kernels. A pool's memory would not, but older NCCLs and MPIs cannot share that with a
// peer.
#pragma once

#include <vector>

#include "base/device.hpp"
#include "base/element_type.hpp"
#include "comm/routing/trial/search.hpp"

namespace venturi {

/// That by which a generated tensor shrinks.
inline double trial_ratio_of(ElementType type) { return type == ElementType::bf16 ? 1.5 : 1.2; }

/// Its `device` must be current.
class TrialBuffers {
 public:
  /// `type` is bf16 or f32.
  TrialBuffers(int device, ElementType type, int rank);

  [[nodiscard]] CUstream_st* stream() const { return stream_.get(); }

  /// It is ready when this returns. The greatest of the ranks' tensors is a tensor like each.
  u8* input(Sample sample, u64 bytes);
  [[nodiscard]] u8* output(Side side) const;

  [[nodiscard]] bool outputs_agree(u64 bytes) const;

  /// For when a kernel of the stock library's may be stuck.
  void abandon() { memory_.abandon(); }

  /// Clears them, so that a call which writes nothing shows.
  void clear_outputs(u64 bytes) const;

 private:
  void copy(void* to, const void* from, u64 bytes) const;
  void synchronise() const;

  std::shared_ptr<CUstream_st> stream_;  ///< Null without a device.
  Block memory_;                         ///< The input, and each side's output.
  std::array<std::vector<u8>, 2> samples_;
  Sample sample_{};
  u64 filled_bytes_ = 0;
};

}  // namespace venturi
