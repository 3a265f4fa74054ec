// Bytes that are read or written in order, so that files, pipes and memory all serve.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/portable.hpp"

namespace venturi::files {

class Source {
 public:
  virtual ~Source() = default;

  /// Fills `buffer`, unless the source ends first. Returns how many bytes it read.
  virtual size_t read(std::span<u8> buffer) = 0;

  // Only a source that knows its size can do these. Offsets and the size count from where it began.
  virtual void skip(u64 bytes) = 0;
  virtual size_t read_at(u64 offset, std::span<u8> buffer) = 0;

  [[nodiscard]] virtual std::optional<u64> size() const = 0;

  /// For messages.
  [[nodiscard]] virtual std::string name() const = 0;
};

class Sink {
 public:
  virtual ~Sink() = default;

  virtual void write(std::span<const u8> bytes) = 0;
};

}  // namespace venturi::files
