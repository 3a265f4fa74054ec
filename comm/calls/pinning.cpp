#include "comm/calls/pinning.hpp"

#include <unistd.h>

#include <algorithm>

namespace venturi {

std::vector<ByteRange> merge_by_pages(std::vector<ByteRange> ranges, size_t page_bytes) {
  const auto start = [](ByteRange range) { return reinterpret_cast<uintptr_t>(range.data()); };
  const auto end = [&](ByteRange range) { return start(range) + range.size(); };
  std::ranges::sort(ranges, {}, start);
  std::vector<ByteRange> merged;
  for (const ByteRange range : ranges) {
    if (merged.empty() || start(range) >= round_up(end(merged.back()), page_bytes)) {
      merged.push_back(range);
    } else if (end(range) > end(merged.back())) {
      merged.back() = {merged.back().data(), end(range) - start(merged.back())};
    }
  }
  return merged;
}

std::vector<std::shared_ptr<void>> pin_all(std::vector<ByteRange> ranges) {
  std::vector<std::shared_ptr<void>> pins;
  for (const ByteRange range :
       merge_by_pages(std::move(ranges), static_cast<size_t>(getpagesize()))) {
    pins.push_back(pin_for_device(range.data(), range.size()));
  }
  return pins;
}

}  // namespace venturi
