// A source and a sink in memory.
#pragma once

#include <algorithm>
#include <vector>

#include "tools/files/streams.hpp"

namespace venturi::test {

class MemorySource final : public files::Source {
 public:
  explicit MemorySource(std::span<const u8> bytes, bool is_pipe = false)
      : all_(bytes), left_(bytes), is_pipe_(is_pipe) {}

  size_t read(std::span<u8> buffer) override {
    const size_t bytes = std::min(buffer.size(), left_.size());
    std::copy_n(left_.begin(), bytes, buffer.begin());
    skip(bytes);
    return bytes;
  }

  size_t read_at(u64 offset, std::span<u8> buffer) override {
    return MemorySource(all_.subspan(std::min(offset, all_.size()))).read(buffer);
  }

  void skip(u64 bytes) override { left_ = left_.subspan(std::min(bytes, left_.size())); }
  [[nodiscard]] std::optional<u64> size() const override {
    return is_pipe_ ? std::nullopt : std::optional(all_.size());
  }
  [[nodiscard]] std::string name() const override { return "memory"; }

 private:
  std::span<const u8> all_;
  std::span<const u8> left_;
  bool is_pipe_;
};

struct MemorySink final : files::Sink {
  std::vector<u8> bytes;

  void write(std::span<const u8> more) override {
    bytes.insert(bytes.end(), more.begin(), more.end());
  }
};

}  // namespace venturi::test
