#include "comm/dropin/nccl/pending_join.hpp"

#include <utility>

#include "comm/dropin/nccl/companion.hpp"

namespace venturi::dropin {

bool PendingJoin::try_to_finish() {
  const std::lock_guard lock(mutex_);
  if (!join_) return true;
  for (const std::weak_ptr<Companion>& listed : forwarded_on_) {
    const std::shared_ptr<Companion> companion = listed.lock();
    if (companion && companion->stock_state() == ncclInProgress) return false;
  }
  std::exchange(join_, {})();
  return true;
}

}  // namespace venturi::dropin
