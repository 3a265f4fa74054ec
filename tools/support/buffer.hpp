// Host or device memory behind one interface. Every call is complete when it returns.
#pragma once

#include <functional>

#include "base/memory.hpp"
#include "tools/support/reference.hpp"

namespace venturi::support {

class Buffer {
 public:
  Buffer(MemorySpace space, size_t bytes) : space_(space), block_(space, bytes) {}
  Buffer(MemorySpace space, std::span<const u8> contents) : Buffer(space, contents.size()) {
    write(0, contents);
  }

  [[nodiscard]] u8* data() const { return block_.data(); }
  [[nodiscard]] size_t size() const { return block_.size(); }

  void write(size_t offset, std::span<const u8> contents) const;
  [[nodiscard]] Bytes read(size_t offset, size_t bytes) const;
  [[nodiscard]] Bytes read() const { return read(0, size()); }

  /// Repeats `period` over `bytes` from `start`.
  void repeat(std::span<const u8> period, size_t bytes, size_t start = 0) const;

  /// Whether `bytes` from `start` are their first `period_bytes`, repeated.
  [[nodiscard]] bool repeats(size_t period_bytes, size_t bytes, size_t start = 0) const;

  /// Says whether an element of the period may have these other bits.
  using Excuse = std::function<bool(size_t index, u64 bits)>;

  /// The elements in `bytes` from `start` that differ from `period` repeated, without an excuse.
  [[nodiscard]] u64 count_wrong(std::span<const u8> period, size_t bytes, ElementType type,
                                const Excuse& excuse = {}, size_t start = 0) const;

 private:
  [[nodiscard]] u64 read_and_count_wrong(std::span<const u8> period, size_t bytes, ElementType type,
                                         const Excuse& excuse, size_t start) const;

  MemorySpace space_;
  Block block_;
};

}  // namespace venturi::support
