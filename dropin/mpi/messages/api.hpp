// What the point-to-point functions that we export share.
#pragma once

#include "dropin/mpi/messages/exchange.hpp"

namespace venturi::dropin::messages {

/// For a message that no exchange has seen.
inline void count_forwarded(u64 bytes) {
  const bool is_small = bytes < least_offered_bytes && reason_to_forward != Outcome::observed;
  own_figures().count(Library::mpi, OperationKind::send,
                      is_small ? Outcome::small : reason_to_forward, bytes);
}

}  // namespace venturi::dropin::messages

/// Exports a template, whose first parameter is the type of a count, for `name` and its _c form.
#define VENTURI_SERVE_COUNTS(name, function, ...)                  \
  auto* venturi_##name = function<int __VA_OPT__(, ) __VA_ARGS__>; \
  auto* venturi_##name##_c = function<MPI_Count __VA_OPT__(, ) __VA_ARGS__>;
