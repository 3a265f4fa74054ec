// Has the summary of `venturi run` come before the program's end, and so before a shell's prompt.
#include "dropin/tally.hpp"

namespace venturi::dropin {
namespace {

[[gnu::destructor]] void at_exit() { await_summary(); }

}  // namespace
}  // namespace venturi::dropin
