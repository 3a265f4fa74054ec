#include "comm/calls/operators.hpp"

#include <atomic>
#include <limits>

#include "base/error.hpp"

namespace venturi {
namespace {

bool is_built_in(int handle) {
  return handle >= 0 && handle < static_cast<int>(ReduceOp::premul_sum);
}

Error unknown(int handle) {
  return Error(Status::invalid_argument, "the reduction operator ", handle,
               " is not built in, and was destroyed or never created for this communicator");
}

}  // namespace

int Operators::add(const Operator& made) {
  constexpr u64 first = 256;  // Leaves room for more built-in ones.
  constexpr u64 handles = std::numeric_limits<int>::max() - first;
  static std::atomic<u64> issued = 0;
  const std::lock_guard lock(mutex_);
  for (;;) {
    const auto handle = static_cast<int>(first + issued++ % handles);
    if (made_.try_emplace(handle, made).second) return handle;
  }
}

void Operators::remove(int handle) {
  if (is_built_in(handle)) {
    throw Error(Status::invalid_argument, "the reduction operator ",
                name_of(static_cast<ReduceOp>(handle)), " is built in, and cannot be destroyed");
  }
  const std::lock_guard lock(mutex_);
  if (made_.erase(handle) == 0) throw unknown(handle);
}

Operator Operators::find(int handle, ElementType type) const {
  if (is_built_in(handle)) return {static_cast<ReduceOp>(handle)};
  const std::lock_guard lock(mutex_);
  const auto found = made_.find(handle);
  if (found == made_.end()) throw unknown(handle);
  if (found->second.type != type) {
    throw Error(Status::invalid_argument, "the reduction operator was created for ",
                name_of(found->second.type), ", but the datatype is ", name_of(type));
  }
  return found->second;
}

}  // namespace venturi
