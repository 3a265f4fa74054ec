#include "base/postponed_frees.hpp"

#include <utility>

namespace venturi {
namespace {

thread_local Frees* postponed = nullptr;

}  // namespace

PostponeFrees::PostponeFrees(Frees& list) : outer_(std::exchange(postponed, &list)) {}

PostponeFrees::~PostponeFrees() { postponed = outer_; }

void free_or_postpone(std::function<void()> free) noexcept {
  if (postponed == nullptr) return free();
  postponed->push_back(std::move(free));
}

}  // namespace venturi
