#include "tools/support/buffer.hpp"

#include <algorithm>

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

u64 Buffer::count_wrong(std::span<const u8> period, size_t bytes, ElementType type,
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
