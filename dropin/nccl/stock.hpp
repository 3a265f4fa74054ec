// The program's own NCCL, and what every function that stands in for one of its goes through.
#pragma once

#include "base/log.hpp"
#include "dropin/nccl/pass_on.hpp"
#include "pipeline/transport/nccl/library.hpp"

/// NCCL's own `function`. It is looked up at its first use, when the program has loaded its NCCL.
#define VENTURI_STOCK(function)                                                                 \
  ([] {                                                                                         \
    static auto* const found = ::venturi::nccl().library.find<decltype(::function)>(#function); \
    return found;                                                                               \
  }())

/// Gives a function of this file its profiling name too, so that neither name passes us by.
#define VENTURI_PROFILING_NAME(function) \
  decltype(function) p##function __attribute__((alias(#function)))

namespace venturi::dropin {

inline bool has_failed(ncclResult_t result) {
  return result != ncclSuccess && result != ncclInProgress;
}

/// Logs an error of ours, keeps it for ncclGetLastError, and returns its code.
ncclResult_t report(const Error& error, LogLevel level = LogLevel::warn) noexcept;

/// Null if there was none, or if NCCL has failed since.
const char* own_last_error() noexcept;

/// Passes on a result of NCCL's.
ncclResult_t from_stock(ncclResult_t result) noexcept;

/// Runs `own` for a call of the program's, and `stock` for one of NCCL's.
template <class Stock, class Own>
ncclResult_t stand_in(const Stock& stock, const Own& own) noexcept {
  try {
    const Inside inside;
    return inside.is_nested() ? stock() : own();
  } catch (...) {
    return report(current_error());
  }
}

}  // namespace venturi::dropin
