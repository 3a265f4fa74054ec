// Encodes and decodes one chunk at a time, where its buffer is, and lends the memory for frames.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/device.hpp"
#include "codec/job.hpp"

namespace venturi::dropin::messages {

/// Room for one frame. Kernels can address one that was taken for a device.
using Slot = std::shared_ptr<Block>;

class Coder {
 public:
  /// The slots take at most `budget_bytes` together.
  Coder(const Options& options, u64 budget_bytes);
  ~Coder();
  Coder(const Coder&) = delete;
  Coder& operator=(const Coder&) = delete;

  /// Whatever can fail for want of memory or kernels, before a peer counts on this rank.
  void prepare(int device);

  /// Null if all are in use.
  Slot take_slot(int device);

  /// Returns the frame's length. `work` needs its bytes, type and schemes.
  u64 encode(codec::Work work, const u8* input, int device, const Slot& slot);

  /// The frame is in host memory, and may be where the output is.
  void decode(codec::Operand frame, bool is_in_slot, std::span<u8> output, int device);

  /// Between the host and `device`.
  void copy(void* to, const void* from, u64 bytes, int device);

 private:
  struct Processor;

  u64 run(codec::Work work, codec::Operand operand, int device);

  Codec codec_;
  bool verifies_;
  u64 slots_left_;
  std::map<MemorySpace, std::vector<Block>> free_slots_;
  std::map<int, std::unique_ptr<Processor>> processors_;
};

}  // namespace venturi::dropin::messages
