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
  Fault fault;      ///< Written only if there is one, so start it at `none`.
  u64 delta_bytes;  ///< If the job counts them: see delta_bytes_in().
};

/// Like Launcher's jobs, but with no memory of ours, so on any stream and in any graph.
void enqueue_encoding(const Work& work, const u8* input, u64* frame_bytes, CUstream_st* stream);

/// The frame's header gives its length, which must be within `available`. Sets `*fault` either way.
void enqueue_decoding(const Work& work, const u8* frame, u64 available, Fault* fault,
                      CUstream_st* stream);

/// The same under BaseUse::named. The output stays as it is if the base is wrong. `scratch` is
/// overwritten.
void enqueue_delta_decoding(const Work& work, const Operand& frame, u64* scratch, Fault* fault,
                            CUstream_st* stream);

/// Runs jobs on one stream, which it borrows.
class Launcher {
 public:
  /// Loads the kernels on the current device, so that no launch has to.
  explicit Launcher(CUstream_st* stream);

  /// Enqueues a job whose memory kernels can address. Frames must be aligned to a unit. The
  /// operands are copied, and `outcome` is valid once the stream has run the job. Frames that are
  /// reduced or encoded again must be of the job's codec and type.
  void launch(const Job& job, Outcome* outcome);

  /// Only that part of a job.
  void count_deltas(const Operand& frame, u64 raw_bytes, Outcome* outcome);

 private:
  CUstream_st* stream_;
  Block words_;  ///< A frame's cursor, and a digest.
  bool overlaps_;
};

}  // namespace venturi::codec::gpu
