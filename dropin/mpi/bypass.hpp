// Finds the code that could send, receive or block without passing through us.
#pragma once

namespace venturi::dropin {

// See Front. They are for one thread at a time, once MPI is served.
const char* find_bypass();
bool imports_sends();

/// The other two do it as well.
void redirect_to_unexported();

}  // namespace venturi::dropin
