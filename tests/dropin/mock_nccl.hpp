// Enough of NCCL, over MPI and on host memory, to test the drop-in without a GPU. There are no
// streams: a call or a group returns when it is complete. Like NCCL, it calls its own exported
// functions, and a non-blocking split fills the caller's pointer later. It needs
// MPI_THREAD_MULTIPLE.
#pragma once

#include <nccl.h>

#include <chrono>
#include <map>
#include <mutex>
#include <thread>

#include "tests/dropin/mock_nccl_messages.hpp"

namespace venturi::mock {

/// The scalar of a PreMulSum.
struct Factor {
  ncclDataType_t type{};
  u64 bits = 0;
  const void* late = nullptr;  ///< If set, the bits are read from here when an operation runs.
};

/// What a call returns now. In a group, the rest is left for its end.
ncclResult_t at_group_end(ncclResult_t result);

}  // namespace venturi::mock

struct ncclComm {
  using Clock = std::chrono::steady_clock;

  ncclComm(MPI_Comm adopted, bool blocks)
      : ranks(std::make_shared<venturi::mock::Ranks>(adopted)), blocking(blocks) {}

  ncclResult_t be_busy(int milliseconds) {
    if (blocking) return ncclSuccess;
    busy_until = Clock::now() + std::chrono::milliseconds(milliseconds);
    return ncclInProgress;
  }

  [[nodiscard]] bool is_busy() const { return splitting || Clock::now() < busy_until.load(); }

  const std::shared_ptr<venturi::mock::Ranks> ranks;
  const bool blocking;
  std::atomic<Clock::time_point> busy_until{};
  std::atomic<bool> splitting = false;
  std::mutex factors_mutex;
  std::map<int, venturi::mock::Factor> factors;  ///< By operator.
  std::jthread splitter;
};
