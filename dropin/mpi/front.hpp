// What the preloaded library and the one that does the work know of each other.
#pragma once

#include <cstdint>

/// Kinds of MPI differ in their handles, but each parameter fits a word, and no function of ours
/// has more than these.
#define VENTURI_WORDS \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l
#define VENTURI_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l

namespace venturi::dropin {

using Word = std::uintptr_t;
using Stock = int(VENTURI_WORDS);

/// Given one of MPI's functions, returns ours for it, which has the same parameters.
using Bind = void*(Stock*);

/// Each looks at the libraries that have been loaded since the last call.
struct Front {
  /// A warning, if the program has a way past us to a call that matters to messages, or else null.
  const char* (*find_bypass)();
  bool (*imports_sends)();
};

}  // namespace venturi::dropin
