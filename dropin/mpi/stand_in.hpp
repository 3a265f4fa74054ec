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

  /// `handler` follows "venturi_" in the name of a pointer to the function that gets the calls.
  constexpr Targets(const char* name, const char* handler) : name_(name), handler_(handler) {}

  const Target& of(const void* caller) {
    const Word page = reinterpret_cast<Word>(caller) >> 12;
    std::atomic<const Target*>& recent = recent_[page % recent_.size()];
    const Target* const target = recent.load(std::memory_order_acquire);
    if (target != nullptr && target->page == page && target->mpi == served) return *target;
    return *(recent = &look_up(caller, page));
  }

 private:
  const Target& look_up(const void* caller, Word page) const;
  void shorten_way(const void* caller, const Target& target) const;

  const char* name_;
  const char* handler_;
  std::array<std::atomic<const Target*>, 16> recent_{};
};

}  // namespace venturi::dropin

/// The body of a function with VENTURI_WORDS. `otherwise` is for an MPI that lacks `name`.
#define VENTURI_PASS_ON(name, handler, otherwise)                                  \
  static constinit Targets targets(#name, #handler);                               \
  const Targets::Target& target = targets.of(__builtin_return_address(0));         \
  if (target.ours != nullptr) return target.ours(target.stock, VENTURI_ARGUMENTS); \
  return target.stock != nullptr ? target.stock(VENTURI_ARGUMENTS) : (otherwise);

#define VENTURI_STAND_IN_OR(name, handler, otherwise) \
  extern "C" int name(VENTURI_WORDS) { VENTURI_PASS_ON(name, handler, otherwise) }

#define VENTURI_STAND_IN_BY(name, handler) VENTURI_STAND_IN_OR(name, handler, report_absence(#name))
#define VENTURI_STAND_IN(name) VENTURI_STAND_IN_BY(name, name)

/// A program that looks whether its MPI has large counts finds ours. `counts` are the parameters
/// that must then fit an int.
#define VENTURI_STAND_IN_WITH_LARGE_COUNTS(name, counts) \
  VENTURI_STAND_IN(name)                                 \
  VENTURI_STAND_IN_OR(name##_c, name##_c,                \
                      (counts) <= INT_MAX ? name(VENTURI_ARGUMENTS) : report_absence(#name "_c"))
