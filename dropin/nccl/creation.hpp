// Gives each communicator that NCCL makes its wrapper.
//
// Ours is set up over NCCL's, once that is ready: by the calling thread if the call was a blocking
// one, and otherwise by a thread of its own, while the program is told that NCCL is in progress.
#pragma once

#include <vector>

#include "dropin/nccl/wrapper.hpp"

namespace venturi::dropin {

struct Creation {
  ncclComm_t* destination;          ///< The program's.
  std::shared_ptr<Wrapper> parent;  ///< Of a split or a shrink.
  std::shared_ptr<Wrapper> made;
  bool published = false;

  /// Gives the program the handle, if NCCL has made it by now.
  void publish();
};

/// Does what waits for a device's kernels while it has no communicator, and so none of theirs.
void prepare_device(int device) noexcept;

/// `result` is NCCL's, for the call or for the group.
void complete(std::vector<Creation> creations, ncclResult_t result);

}  // namespace venturi::dropin
