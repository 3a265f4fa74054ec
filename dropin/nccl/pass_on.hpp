// The part of stock.hpp that does without NCCL's declarations.
#pragma once

#include <atomic>
#include <cstdint>

namespace venturi::dropin {

/// NCCL calls some of its own functions, and so reaches ours. While one of these lives, those of
/// its thread go straight back to NCCL.
class Inside {
 public:
  Inside();
  ~Inside();
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

  [[nodiscard]] bool is_nested() const { return nested_; }

 private:
  bool nested_;
};

using Word = std::uintptr_t;

struct Returned {
  Word first;
  Word second;
};

/// Sets `found` to NCCL's function, unless it is set. Returns an ncclResult_t.
Word find_stock(const char* name, std::atomic<void*>& found) noexcept;

}  // namespace venturi::dropin
