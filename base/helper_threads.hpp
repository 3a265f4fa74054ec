// Threads for calls that may never return, so that the caller can give up on them.
#pragma once

#include <functional>
#include <future>

namespace venturi {

/// `call` must own all that it uses. A thread that comes back serves the next call: with a new one
/// each time, malloc would keep more and more arenas at the size of the call's peak.
std::future<void> run_on_helper_thread(std::function<void()> call);

}  // namespace venturi
