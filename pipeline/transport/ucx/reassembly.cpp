#include "pipeline/transport/ucx/reassembly.hpp"

#include <algorithm>

namespace venturi {

Reassembly::Reassembly(int peer, engine::Mailbox& inbox, engine::Mailbox& outbox, size_t stripes)
    : peer_(peer),
      inbox_(inbox),
      outbox_(outbox),
      progress_(stripes),
      notice_{engine::Failure::Kind::unreachable, peer} {
  for (size_t stripe = 0; stripe < stripes; ++stripe) {
    for (auto& rings : progress_[stripe].next) std::ranges::fill(rings, first_sequence + stripe);
  }
}

void Reassembly::advance(size_t stripe, Direction direction, Channel channel, u64 next) {
  const auto next_of = [&](Progress& progress) -> u64& {
    return progress.next[static_cast<size_t>(direction)][static_cast<size_t>(channel)];
  };
  u64& counter = direction == Direction::outgoing ? outbox_.ring(channel).released
                                                  : inbox_.ring(channel).published;
  const std::lock_guard lock(mutex_);
  next_of(progress_[stripe]) = next;
  for (Progress& other : progress_) {
    if (engine::is_before(next_of(other), next)) next = next_of(other);
  }
  store_release(counter, next);
}

void Reassembly::mark_broken(Clock::time_point now) {
  Clock::time_point never = Clock::time_point::max();
  lost_at_.compare_exchange_strong(never, now + grace);
}

void Reassembly::end(size_t stripe, const std::optional<engine::Failure>& notice) {
  const std::lock_guard lock(mutex_);
  if (notice) notice_ = *notice;
  progress_[stripe].has_ended = true;
  if (std::ranges::all_of(progress_, &Progress::has_ended) && !inbox_.notice.is_posted()) {
    inbox_.notice.post(notice_);
  }
}

}  // namespace venturi
