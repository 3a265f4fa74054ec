// NVTX ranges in the domain "Venturi". Without a profiler they cost a call, and in a build without
// NVTX's headers they do nothing.
#pragma once

#include <memory>

#include "base/portable.hpp"

namespace venturi::trace {

/// Lasts as long as the object. Ranges need not nest, since chunks overlap.
class Range {
 public:
  Range() = default;
  explicit Range(const char* name);

 private:
  struct End {
    void operator()(void* id) const noexcept;
  };
  std::unique_ptr<void, End> id_;
};

}  // namespace venturi::trace
