// The calls that a thread has made since its outermost group start, and how they are run.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "comm/communicator.hpp"

namespace venturi {

/// Ordered by address, which is the order in which communicators are locked.
using GroupOperations = std::map<std::shared_ptr<Communicator>, std::vector<Operation>>;

/// What the C API and the NCCL drop-in keep for each thread.
struct Group {
  int depth = 0;
  GroupOperations operations;
  std::optional<Error> refusal;  ///< The first of any call. Then none runs.

  void start() { ++depth; }

  void add(const std::shared_ptr<Communicator>& communicator, const Operation& operation) {
    operations[communicator].push_back(operation);
  }

  void refuse(const Error& error) {
    if (depth > 0 && !refusal) refusal = error;
  }
};

/// The calls of the same group that the program's own NCCL runs.
struct ForwardedWork {
  /// By the communicator beside theirs, with whose operations they stay in order.
  std::map<std::shared_ptr<Communicator>, std::vector<CUstream_st*>> streams;

  /// Returns whether they are on their streams by now. It is not called if the group is refused.
  std::function<bool()> launch;
};

/// Throws the first error, once nothing that the calling thread drives is running any more.
///
/// If NCCL is yet to launch its work, the streams do not wait for ours until the returned function
/// is called, which must be after that. Otherwise the function is empty.
std::function<void()> run_group(GroupOperations operations, const ForwardedWork& forwarded = {});

/// The same for forwarded calls alone, on one communicator and one stream. NCCL takes under 10 us
/// for a small one, so this allocates nothing and makes the fewest CUDA calls.
std::function<void()> run_forwarded(const std::shared_ptr<Communicator>& communicator,
                                    CUstream_st* stream, const std::function<bool()>& launch);

}  // namespace venturi
