// The reduction operators of a communicator: those that are built in, and those that it was given.
#pragma once

#include <map>
#include <mutex>

#include "base/element_type.hpp"

namespace venturi {

struct Operator {
  ReduceOp op = ReduceOp::sum;
  ElementType type{};  ///< Of the factor.
  u64 factor = 0;
  const u8* late_factor = nullptr;
};

/// Any thread may use it.
class Operators {
 public:
  /// Returns a handle that no other communicator has, so a wrong or stale one is an error.
  int add(const Operator& made);
  void remove(int handle);

  /// Throws unless `handle` is an operator for `type`.
  [[nodiscard]] Operator find(int handle, ElementType type) const;

 private:
  mutable std::mutex mutex_;
  std::map<int, Operator> made_;
};

}  // namespace venturi
