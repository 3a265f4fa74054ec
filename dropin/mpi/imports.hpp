// The MPI functions that the loaded libraries call, by their relocations.
#pragma once

#include <string>
#include <vector>

namespace venturi::dropin {

struct Import {
  std::string library;  ///< Its path, which for the program is empty.
  std::string name;
  void** slot;  ///< Where the library finds the function.
  bool is_read_only;

  /// Returns whether the library now calls `function`.
  [[nodiscard]] bool redirect(void* function) const;
};

/// Those of the libraries that no earlier call has seen. It is quick if there are none.
std::vector<Import> new_mpi_imports();

}  // namespace venturi::dropin
