// Launches the resident kernel, which runs a whole program.
#pragma once

#include <span>

#include "base/memory.hpp"
#include "pipeline/engine/resident/tuning.hpp"
#include "pipeline/engine/resident/workspace.hpp"

namespace venturi::engine {

class ResidentKernel {
 public:
  /// Loads the kernels on the current device.
  ResidentKernel();

  /// Takes at most `max_sms`, and fewer for few `tiles`. A `program` that is longer than a
  /// workspace holds must be in pinned memory, and stay there.
  void launch(Repertoire repertoire, Workspace* workspace, std::span<const u64> program, u64 tiles,
              size_t max_sms, CUstream_st* stream) const;

  /// Runs each kernel once, since a first launch can wait for everything else on the device.
  void warm_up(Workspace* workspace, CUstream_st* stream) const;

  /// Has a kernel write words, which need not outlive the call.
  static void write(u64* destination, std::span<const u64> words, CUstream_st* stream);

  static void give_pages_back(const History* history, CUstream_st* stream);

  /// What to add to the GPU's clock to get the host's, modulo 2^64. `word` is in pinned memory.
  static u64 clock_offset(u64* word, CUstream_st* stream);

 private:
  struct BlockShape {
    u32 teams;
    u32 tile_copies;

    [[nodiscard]] size_t shared_bytes() const;
  };

  /// The largest block of at most so many `teams`.
  [[nodiscard]] BlockShape block_of(Repertoire repertoire, u64 teams = ~u64{0}) const;

  size_t shared_bytes_ = 0;  ///< That a block can have.
};

}  // namespace venturi::engine
