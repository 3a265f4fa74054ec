#pragma once

#include <dlfcn.h>

#include "base/error.hpp"

namespace venturi::support {

/// ", from PATH", or nothing if no library holds the function.
template <class Function>
std::string from_library_of(Function* function) {
  Dl_info found{};
  const bool known = dladdr(reinterpret_cast<void*>(function), &found) != 0;
  return known ? concat(", from ", found.dli_fname) : "";
}

}  // namespace venturi::support
