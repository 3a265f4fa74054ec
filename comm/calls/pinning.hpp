// Kernels cannot address pageable host memory, so a group that gives it to them pins it meanwhile.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pipeline/plan/operation.hpp"

namespace venturi {

using ByteRange = std::span<const u8>;

void add_pageable_buffers(const Operation& operation, std::vector<ByteRange>& ranges);

/// Ranges that share a page become one, since a page can be pinned only once.
std::vector<ByteRange> merge_by_pages(std::vector<ByteRange> ranges, size_t page_bytes);

std::vector<std::shared_ptr<void>> pin_all(std::vector<ByteRange> ranges);

}  // namespace venturi
