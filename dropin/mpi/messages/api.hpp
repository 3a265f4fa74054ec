// What the point-to-point functions that we export share.
#pragma once

#include "dropin/mpi/messages/exchange.hpp"

namespace venturi::dropin::messages {

/// For a message that no exchange has seen.
inline void count_forwarded(u64 bytes) { count_message(outcome_of_plain(bytes), bytes); }

/// A `handler` that knows its stock function. One that `only_observes` requests or messages has
/// nothing to do without an exchange.
template <auto handler, bool only_observes>
struct Bound;

template <class... Parameters, int (*handler)(int (*)(Parameters...), Parameters...),
          bool only_observes>
struct Bound<handler, only_observes> {
  static void* bind(Stock* its_stock) {
    stock = same_bits<Function*>(its_stock);
    return reinterpret_cast<void*>(&call);
  }

 private:
  using Function = int(Parameters...);

  [[gnu::flatten]] static int call(Parameters... arguments) {
    if constexpr (only_observes) {
      return Exchange::running == nullptr ? stock.load()(arguments...) : observe(arguments...);
    } else {
      return handler(stock, arguments...);
    }
  }

  [[gnu::noinline, gnu::flatten]] static int observe(Parameters... arguments) {
    return handler(stock, arguments...);
  }

  static inline std::atomic<Function*> stock = nullptr;
};

}  // namespace venturi::dropin::messages

/// Exports the handler that follows `name`.
#define VENTURI_SERVE(name, only_observes, ...) \
  auto* venturi_##name = __VA_ARGS__;           \
  Bind* venturi_##name##_bind = Bound<__VA_ARGS__, only_observes>::bind;

#define VENTURI_SERVE_OBSERVER(name, function) VENTURI_SERVE(name, true, function)

/// Exports a template, whose first parameter is the type of a count, for `name` and its _c form.
#define VENTURI_SERVE_COUNTS(name, function, ...)                      \
  VENTURI_SERVE(name, false, function<int __VA_OPT__(, ) __VA_ARGS__>) \
  VENTURI_SERVE(name##_c, false, function<MPI_Count __VA_OPT__(, ) __VA_ARGS__>)
