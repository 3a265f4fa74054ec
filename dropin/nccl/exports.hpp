// Compares the program's NCCL with what we stand in for.
#pragma once

namespace venturi::dropin {

/// Throws if it exports a function that we lack. Calls to that would pass us by, and it may move
/// data, or say how data must be moved.
void check_that_exports_are_known();

}  // namespace venturi::dropin
