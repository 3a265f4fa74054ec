// Kernels cannot address pageable host memory, so a group that gives it to them pins it meanwhile.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pipeline/plan/operation.hpp"

namespace venturi {

using ByteRange = std::span<const u8>;

template <class Byte>
void add_if_pageable(const CallerBuffer<Byte>& buffer, std::vector<ByteRange>& ranges) {
  if (buffer.bytes > 0 && buffer.location.pageable) ranges.emplace_back(buffer.data, buffer.bytes);
}

/// Ranges that share a page become one, since a page can be pinned only once.
std::vector<ByteRange> merge_by_pages(std::vector<ByteRange> ranges, size_t page_bytes);

std::vector<std::shared_ptr<void>> pin_all(std::vector<ByteRange> ranges);

}  // namespace venturi
