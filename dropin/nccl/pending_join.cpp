#include "dropin/nccl/pending_join.hpp"

#include <utility>

#include "dropin/nccl/wrapper.hpp"

namespace venturi::dropin {

bool PendingJoin::try_to_finish() {
  const std::lock_guard lock(mutex_);
  if (!join_) return true;
  for (const std::weak_ptr<Wrapper>& listed : forwarded_on_) {
    const std::shared_ptr<Wrapper> wrapper = listed.lock();
    if (wrapper && wrapper->stock_state() == ncclInProgress) return false;
  }
  std::exchange(join_, {})();
  return true;
}

}  // namespace venturi::dropin
