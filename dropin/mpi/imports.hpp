// The MPI functions that the loaded libraries call, by their relocations.
#pragma once

#include <string>
#include <vector>

namespace venturi::dropin {

struct Import {
  std::string library;  ///< Its path, which for the program is empty.
  std::string name;
  void** slot;  ///< Where the library finds the function. Null if that is within its code.
  bool is_read_only;
  bool is_lazy;  ///< The loader may bind it only at its first call.

  /// Any slot but a lazy one may be a variable, which the program has set to something else.
  [[nodiscard]] bool leads_to(const void* function) const {
    return slot != nullptr && *slot == function;
  }

  /// Returns whether the library now calls `function`.
  bool redirect(void* function) const;
};

/// Those of the libraries that no earlier call has seen. It is quick if there are none.
std::vector<Import> new_mpi_imports();

/// Those of the library that holds `address`.
std::vector<Import> mpi_imports_at(const void* address);

}  // namespace venturi::dropin
