#include "tools/files/file_view.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace venturi::files {
namespace {

constexpr u64 least_read_bytes = 4 * kib;

std::span<const u8> part_of(std::span<const u8> all, u64 offset, u64 bytes) {
  const std::span<const u8> rest = all.subspan(std::min<u64>(offset, all.size()));
  return rest.first(std::min<u64>(bytes, rest.size()));
}

}  // namespace

std::span<const u8> FileView::up_to(u64 offset, u64 bytes) {
  if (bytes > max_header_bytes || (!size() && offset > max_header_bytes - bytes)) {
    throw Error(Status::invalid_argument, "its header claims ",
                size() ? bytes : std::max(bytes, offset + bytes), " bytes, and the limit is ",
                max_header_bytes);
  }
  if (const std::optional<u64> total = size()) {
    if (offset >= *total) return {};
    if (offset < window_offset_ || offset + bytes > window_offset_ + window_.size()) {
      window_.resize(std::min(std::max(bytes, least_read_bytes), *total - offset));
      window_.resize(source_.read_at(offset, window_));
      window_offset_ = offset;
    }
    return part_of(window_, offset - window_offset_, bytes);
  }
  // In steps, since the pipe may hold far less than its header claims.
  for (size_t held = taken_.size(); held < offset + bytes; held = taken_.size()) {
    taken_.resize(held + std::clamp<u64>(offset + bytes - held, least_read_bytes, mib));
    taken_.resize(held + source_.read(std::span(taken_).subspan(held)));
    if (taken_.size() == held) break;
  }
  return part_of(taken_, offset, bytes);
}

std::span<const u8> FileView::at(u64 offset, u64 bytes) {
  const std::span<const u8> found = up_to(offset, bytes);
  if (found.size() < bytes) throw Error(Status::invalid_argument, "its header is truncated");
  return found;
}

bool FileView::has_text_at(u64 offset, std::string_view text) {
  return as_text(up_to(offset, text.size())) == text;
}

}  // namespace venturi::files
