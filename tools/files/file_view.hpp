// Reads a source's headers, wherever they lie, before its bytes are taken in order.
#pragma once

#include <string_view>
#include <vector>

#include "tools/files/streams.hpp"

namespace venturi::files {

/// Bytes stay valid until the next call.
class FileView {
 public:
  /// The most that is read at once, and how far a pipe is read. It is the limit of safetensors.
  static constexpr u64 max_header_bytes = 100 * mib;

  /// What it has to take from a pipe, it leaves in `taken`.
  FileView(Source& source, std::vector<u8>& taken) : source_(source), taken_(taken) {}

  /// Empty for a pipe.
  [[nodiscard]] std::optional<u64> size() const { return source_.size(); }

  /// Fewer only at the file's end.
  std::span<const u8> up_to(u64 offset, u64 bytes);

  /// Throws if there are fewer.
  std::span<const u8> at(u64 offset, u64 bytes);

  bool has_text_at(u64 offset, std::string_view text);

 private:
  Source& source_;
  std::vector<u8>& taken_;
  std::vector<u8> window_;  ///< Of a file.
  u64 window_offset_ = 0;
};

inline std::string_view as_text(std::span<const u8> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace venturi::files
