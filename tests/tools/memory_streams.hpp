// A source and a sink in memory.
#pragma once

#include <algorithm>
#include <vector>

#include "tools/files/streams.hpp"

namespace venturi::test {

class MemorySource final : public files::Source {
 public:
  explicit MemorySource(std::span<const u8> bytes) : left_(bytes), size_(bytes.size()) {}

  size_t read(std::span<u8> buffer) override {
    const size_t bytes = std::min(buffer.size(), left_.size());
    std::copy_n(left_.begin(), bytes, buffer.begin());
    skip(bytes);
    return bytes;
  }

  void skip(u64 bytes) override { left_ = left_.subspan(std::min(bytes, left_.size())); }
  [[nodiscard]] std::optional<u64> size() const override { return size_; }
  [[nodiscard]] std::string name() const override { return "memory"; }

 private:
  std::span<const u8> left_;
  u64 size_;
};

struct MemorySink final : files::Sink {
  std::vector<u8> bytes;

  void write(std::span<const u8> more) override {
    bytes.insert(bytes.end(), more.begin(), more.end());
  }
};

}  // namespace venturi::test
