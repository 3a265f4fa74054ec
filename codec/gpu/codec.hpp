// The GPU codec: one launch a job.
#pragma once

#include "base/memory.hpp"
#include "codec/job.hpp"

namespace venturi::codec::gpu {

/// Operands travel as kernel arguments, which bounds their number.
inline constexpr size_t max_operands = 224;

/// What a job reports. It can be in device or in pinned memory.
struct Outcome {
  u64 frame_bytes;
  Fault fault;  ///< Written only if there is one, so start it at `none`.
};

/// Runs jobs on one stream, which it borrows.
class Launcher {
 public:
  /// Loads the kernels on the current device, so that no launch has to.
  explicit Launcher(CUstream_st* stream);

  /// Enqueues a job whose memory kernels can address. Frames must be aligned to a unit. The
  /// operands are copied, and `outcome` is valid once the stream has run the job.
  void launch(const Job& job, Outcome* outcome);

  [[nodiscard]] size_t device_bytes() const { return cursor_.size(); }

 private:
  CUstream_st* stream_;
  Block cursor_;
};

}  // namespace venturi::codec::gpu
