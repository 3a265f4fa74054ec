// Finds the function that a call would have reached without the preloaded library.
#pragma once

#include <string>

namespace venturi::dropin {

/// The path of the library that holds `address`, or nothing.
std::string library_at(const void* address);

/// What `symbol` means to the code at `caller`, or null. An extension of Python's may have loaded
/// an MPI, or stubs of one, where only it sees them.
void* find_next(const std::string& symbol, const void* caller);

/// The preloaded library's function of that name, or null.
void* own_export(const std::string& symbol);

/// Whether the program, or something preloaded earlier, takes the calls of `symbol` before we do.
bool is_shadowed(const std::string& symbol);

/// Whether the loader would bind a call of `symbol` to another global function than `function`.
bool is_preceded(const std::string& symbol, const void* function);

}  // namespace venturi::dropin
