// How the preloaded library stands in for one of MPI's functions, whatever the kind of MPI.
#pragma once

#include <array>
#include <atomic>
#include <climits>

#include "base/shared_library.hpp"
#include "dropin/mpi/front.hpp"

namespace venturi::dropin {

using Ours = int(Stock*, VENTURI_WORDS);

/// The MPI that we serve.
struct Served {
  SharedLibrary calls;
  const void* starter;  ///< Where MPI_Init was called.
};

inline std::atomic<const Served*> served = nullptr;

/// Warns that the program has no MPI with such a function, and returns an error code.
int report_absence(const char* name);

/// Where each place in the program that calls one function is sent.
class Targets {
 public:
  struct Target {
    Word page;  ///< That of the caller, which is so of one library.
    const Served* mpi;
    Stock* stock;  ///< Null if there is none.
    Ours* ours = nullptr;
  };

  /// `handler` follows "venturi_" in the name of the function that gets the calls. That is a
  /// pointer, and null if it has no use for them.
  constexpr Targets(const char* name, const char* handler) : name_(name), handler_(handler) {}

  [[nodiscard]] const char* name() const { return name_; }

  /// Null unless of() has lately been asked about the same page.
  [[nodiscard]] const Target* recent(const void* caller) const {
    const Word page = page_of(caller);
    const Target* const target = recent_[page % recent_.size()].load(std::memory_order_acquire);
    return target != nullptr && target->page == page && target->mpi == served ? target : nullptr;
  }

  const Target& of(const void* caller) {
    if (const Target* const target = recent(caller)) return *target;
    return *(recent_[page_of(caller) % recent_.size()] = &look_up(caller, page_of(caller)));
  }

 private:
  static Word page_of(const void* caller) { return reinterpret_cast<Word>(caller) >> 12; }
  const Target& look_up(const void* caller, Word page) const;

  const char* name_;
  const char* handler_;
  std::array<std::atomic<const Target*>, 16> recent_{};
};

/// What pass_on() is for. As parameters, they would have every caller move all the others.
struct CallUnderWay {
  Targets* targets;
  const void* caller;
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local CallUnderWay under_way{};

int pass_on(VENTURI_WORDS);

}  // namespace venturi::dropin

/// The body of a function with VENTURI_WORDS. `otherwise` is for an MPI that lacks `name`.
#define VENTURI_PASS_ON(name, handler, otherwise)                                  \
  static constinit Targets targets(#name, #handler);                               \
  const Targets::Target& target = targets.of(__builtin_return_address(0));         \
  if (target.ours != nullptr) return target.ours(target.stock, VENTURI_ARGUMENTS); \
  return target.stock != nullptr ? target.stock(VENTURI_ARGUMENTS) : (otherwise);

#define VENTURI_STAND_IN_OR(name, handler, otherwise) \
  extern "C" int name(VENTURI_WORDS) { VENTURI_PASS_ON(name, handler, otherwise) }

/// A program may poll a function all the time, so where we have no part in it, this only jumps.
#define VENTURI_STAND_IN_BY(name, handler)                                            \
  extern "C" int name(VENTURI_WORDS) {                                                \
    static constinit Targets targets(#name, #handler);                                \
    const Targets::Target* const known = targets.recent(__builtin_return_address(0)); \
    if (known != nullptr && known->ours == nullptr && known->stock != nullptr)        \
      return known->stock(VENTURI_ARGUMENTS);                                         \
    under_way = {&targets, __builtin_return_address(0)};                              \
    return pass_on(VENTURI_ARGUMENTS);                                                \
  }

#define VENTURI_STAND_IN(name) VENTURI_STAND_IN_BY(name, name)

/// A program that looks whether its MPI has large counts finds ours. `counts` are the parameters
/// that must then fit an int.
#define VENTURI_STAND_IN_WITH_LARGE_COUNTS(name, counts) \
  VENTURI_STAND_IN(name)                                 \
  VENTURI_STAND_IN_OR(name##_c, name##_c,                \
                      (counts) <= INT_MAX ? name(VENTURI_ARGUMENTS) : report_absence(#name "_c"))
