#include "tools/support/buffer.hpp"

#include <algorithm>

#include "tools/support/same_bytes.hpp"

namespace venturi::support {

void Buffer::write(size_t offset, std::span<const u8> contents) const {
  copy_memory(space_, data() + offset, contents.data(), contents.size());
}

Bytes Buffer::read(size_t offset, size_t bytes) const {
  Bytes contents(bytes);
  copy_memory(space_, contents.data(), data() + offset, bytes);
  return contents;
}

void Buffer::repeat(std::span<const u8> period, size_t bytes, size_t start) const {
  write(start, period.first(std::min(period.size(), bytes)));
  for (size_t filled = period.size(); filled < bytes; filled *= 2) {
    copy_memory(space_, data() + start + filled, data() + start, std::min(filled, bytes - filled));
  }
}

bool Buffer::repeats(size_t period_bytes, size_t bytes, size_t start) const {
  const u8* first = data() + start;
#if VENTURI_WITH_CUDA
  if (space_ == MemorySpace::device) {
    return same_device_bytes(first, first + period_bytes, bytes - period_bytes);
  }
#endif
  return std::memcmp(first, first + period_bytes, bytes - period_bytes) == 0;
}

u64 Buffer::count_wrong(std::span<const u8> period, size_t bytes, ElementType type,
                        const Excuse& excuse, size_t start) const {
  const auto wrong_in_first = [&](size_t length) {
    return read_and_count_wrong(period, length, type, excuse, start);
  };
  if (bytes <= period.size() || !repeats(period.size(), bytes, start)) return wrong_in_first(bytes);
  // One period stands for all, which saves reading gigabytes back from a GPU.
  return bytes / period.size() * wrong_in_first(period.size()) +
         wrong_in_first(bytes % period.size());
}

u64 Buffer::read_and_count_wrong(std::span<const u8> period, size_t bytes, ElementType type,
                                 const Excuse& excuse, size_t start) const {
  Bytes expected(period.begin(), period.end());
  while (expected.size() < std::min(mib, bytes)) {
    expected.insert(expected.end(), period.begin(), period.end());
  }
  Bytes piece(std::min(expected.size(), bytes));
  u64 wrong = 0;
  for (size_t offset = 0; offset < bytes; offset += piece.size()) {
    const size_t length = std::min(piece.size(), bytes - offset);
    copy_memory(space_, piece.data(), data() + start + offset, length);
    if (std::memcmp(piece.data(), expected.data(), length) == 0) continue;
    for (size_t index = 0; index < length / element_bytes(type); ++index) {
      const u64 bits = element_at(type, piece, index);
      if (bits == element_at(type, expected, index)) continue;
      if (!excuse || !excuse(index % (period.size() / element_bytes(type)), bits)) ++wrong;
    }
  }
  return wrong;
}

}  // namespace venturi::support
