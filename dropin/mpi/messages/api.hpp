// What the point-to-point functions that we export share.
#pragma once

#include "dropin/mpi/messages/exchange.hpp"

namespace venturi::dropin::messages {

/// For a message that no exchange has seen.
inline void count_forwarded(u64 bytes) { count_message(outcome_of_plain(bytes), bytes); }

// Without an exchange, the program's polling need not come through us.
void stop_serving_tests();
void stop_serving_probes();

}  // namespace venturi::dropin::messages

/// Exports a template, whose first parameter is the type of a count, for `name` and its _c form.
#define VENTURI_SERVE_COUNTS(name, function, ...)                  \
  auto* venturi_##name = function<int __VA_OPT__(, ) __VA_ARGS__>; \
  auto* venturi_##name##_c = function<MPI_Count __VA_OPT__(, ) __VA_ARGS__>;
