#include "pipeline/transport/ucx/peer.hpp"

#include <algorithm>
#include <utility>

namespace venturi {
namespace {

using engine::Failure;

constexpr std::array<Channel, channel_count> all_channels = {Channel::direct, Channel::scatter,
                                                             Channel::gather, Channel::reply};

/// A tag is the communicator's number, the sender's rank, and then a channel or one of these.
enum class Topic : u8 { notice = channel_count, drain, grants };

constexpr int subject_bits = 8;

ucp_tag_t first_tag_of(u32 number, int sender) {
  return ucp_tag_t{number} << 32 | static_cast<ucp_tag_t>(sender) << subject_bits;
}

}  // namespace

UcxPeer::UcxPeer(const UcxWorker& worker, const PeerPlace& place, const UcxSettings& settings,
                 Windows* windows, UcxRegistration registration)
    : worker_(worker),
      connection_(place.connection),
      memory_(settings.memory),
      registration_(std::move(registration)),
      reassembly_(place.reassembly),
      windows_(windows),
      stripe_(place.stripe),
      direction_(place.direction),
      geometry_(settings.geometry),
      backlog_bytes_(settings.backlog_bytes),
      timeline_(*settings.timeline),
      first_tag_(first_tag_of(
          place.number, direction_ == Direction::outgoing ? geometry_.rank : reassembly_.peer())),
      inbox_(reassembly_.inbox()),
      outbox_(reassembly_.outbox()) {
  for (Queue& queue : queues_) queue.completed = queue.posted = first_sequence + stripe_;
  if (direction_ == Direction::outgoing) return;
  notice_ = worker.receive(&failure_, sizeof(Failure), tag_of(Topic::notice));
  drain_ = worker.receive(this, 0, tag_of(Topic::drain));
  if (stripe_ == 0) receive_grants();
  for (const Channel channel : all_channels) {
    queues_[static_cast<size_t>(channel)].backlog.emplace(worker, tag_of(channel),
                                                          inbox_.ring(channel));
  }
}

bool UcxPeer::advance() {
  if (is_broken()) reassembly_.mark_broken(Reassembly::Clock::now());
  bool moved = false;
  if (direction_ == Direction::incoming) {
    if (drain_.status() == UCS_OK) {
      backlog_bytes_.fill(~size_t{0});
      drain_ = worker_.receive(this, 0, tag_of(Topic::drain));
      moved = true;
    }
    if (granting_ && granting_->status() == UCS_OK) {
      for (u32 kind = 0; kind < feed_kinds; ++kind)
        store_relaxed(outbox_.grants[kind], grants_[kind]);
      receive_grants();
    }
    for (const Channel channel : all_channels) moved = advance_incoming(channel) || moved;
    return receive_notice() || moved;
  }
  // First, so that every frame that was published before it is sent before it.
  const bool leaving = outbox_.notice.is_posted();
  for (const Channel channel : all_channels) moved = advance_outgoing(channel) || moved;
  if (stripe_ == 0) send_grants();
  return (leaving && send_notice()) || moved;
}

void UcxPeer::receive_grants() {
  granting_ = worker_.receive(grants_.data(), sizeof(grants_), tag_of(Topic::grants));
}

void UcxPeer::send_grants() {
  Grants now{};
  for (u32 kind = 0; kind < feed_kinds; ++kind) now[kind] = load_relaxed(inbox_.grants[kind]);
  if (now == grants_ || notice_ || !is_listened_to() || (granting_ && granting_->pending())) return;
  grants_ = now;
  granting_ = connection_->send(grants_.data(), sizeof(grants_), tag_of(Topic::grants));
}

bool UcxPeer::send_notice() {
  if (notice_ || is_broken()) return false;
  failure_ = outbox_.notice.failure;
  notice_ = connection_->send(&failure_, sizeof(Failure), tag_of(Topic::notice));
  return true;
}

bool UcxPeer::complete(Channel channel) {
  Queue& queue = queues_[static_cast<size_t>(channel)];
  const u64 before = queue.completed;
  for (; !queue.transfers.empty(); queue.transfers.pop_front()) {
    const Posted& oldest = queue.transfers.front();
    if (oldest.request.pending()) break;
    if (oldest.request.status() != UCS_OK) {
      has_failed_ = true;
      break;
    }
    if (windows_ != nullptr) {
      windows_->sending.finish(oldest.sent_bytes);
      if (oldest.paced) windows_->receiving.finish(*oldest.paced, ReceiveWindow::Clock::now());
    }
    queue.completed += reassembly_.stripes();
    if (direction_ == Direction::outgoing) queue.timer.on_arrival(timeline_);
  }
  if (queue.completed == before) return false;
  reassembly_.advance(stripe_, direction_, channel, queue.completed);
  return true;
}

bool UcxPeer::advance_outgoing(Channel channel) {
  Queue& queue = queues_[static_cast<size_t>(channel)];
  engine::RingCounters& ring = outbox_.ring(channel);
  bool moved = false;
  // Nothing follows the notice, after which the peer's end may be gone.
  for (; !notice_ && !is_broken() && engine::is_before(queue.posted, load_acquire(ring.published));
       queue.posted += reassembly_.stripes()) {
    const u8* slot = outbox_.slot(channel, queue.posted, geometry_);
    const size_t bytes = Geometry::slot_header_bytes + load<engine::SlotHeader>(slot).frame_bytes;
    queue.timer.on_send(bytes);
    const bool paced = windows_ != nullptr && windows_->sending.begin(bytes);
    queue.transfers.push_back(
        {connection_->send(slot, bytes, tag_of(channel), paced, registration_.get()), bytes, {}});
    moved = true;
  }
  return complete(channel) || moved;
}

bool UcxPeer::may_receive(Channel channel) {
  if (windows_ == nullptr) return true;
  ReceiveWindow& window = windows_->receiving;
  Queue& queue = queues_[static_cast<size_t>(channel)];
  if (!queue.lined_up) {
    const std::optional<size_t> bytes = worker_.waiting_bytes(tag_of(channel));
    if (!bytes) return false;
    if (*bytes >= least_paced_bytes) queue.lined_up = window.line_up(*bytes);
  }
  return !queue.lined_up || window.try_to_begin(*queue.lined_up, ReceiveWindow::Clock::now());
}

bool UcxPeer::advance_incoming(Channel channel) {
  Queue& queue = queues_[static_cast<size_t>(channel)];
  engine::RingCounters& ring = inbox_.ring(channel);
  bool moved = false;
  for (; queue.backlog->empty() && queue.posted - load_acquire(ring.released) < geometry_.slots &&
         may_receive(channel);
       queue.posted += reassembly_.stripes()) {
    u8* const slot = inbox_.slot(channel, queue.posted, geometry_);
    queue.transfers.push_back({worker_.receive(slot, geometry_.slot_bytes_of(channel),
                                               tag_of(channel), registration_.get()),
                               0, std::exchange(queue.lined_up, std::nullopt)});
    queue.backlog->note_free_slot();
    moved = true;
  }
  moved = complete(channel) || moved;
  return advance_backlog(channel) || moved;
}

bool UcxPeer::advance_backlog(Channel channel) {
  const auto index = static_cast<size_t>(channel);
  Queue& queue = queues_[index];
  Backlog& backlog = *queue.backlog;
  if (!queue.transfers.empty()) return false;
  if (queue.posted - load_acquire(inbox_.ring(channel).released) >= geometry_.slots) {
    return backlog.grow(backlog_bytes_[index]);
  }
  if (backlog.empty() || backlog.status() == UCS_INPROGRESS) return false;
  if (backlog.status() != UCS_OK) {
    has_failed_ = true;
    return false;
  }
  backlog.note_free_slot();
  backlog.deliver({inbox_.slot(channel, queue.posted, geometry_), geometry_.slot_bytes_of(channel)},
                  [&] {
                    queue.completed = queue.posted += reassembly_.stripes();
                    reassembly_.advance(stripe_, direction_, channel, queue.completed);
                  });
  return true;
}

bool UcxPeer::receive_notice() {
  const bool arrived = notice_ && notice_->status() == UCS_OK;
  const bool is_open = !is_broken() && !reassembly_.is_lost(Reassembly::Clock::now());
  if (has_ended_ || (is_open && !arrived)) return false;
  has_ended_ = true;
  reassembly_.end(stripe_, arrived ? std::optional(failure_) : std::nullopt);
  return true;
}

// A peer that has failed takes no more. One that has left in order has all that it wanted.
bool UcxPeer::is_listened_to() const {
  return direction_ == Direction::outgoing && !is_broken() && !inbox_.notice.is_posted();
}

void UcxPeer::ask_to_drain() {
  if (is_listened_to() && !notice_) drain_ = connection_->send(this, 0, tag_of(Topic::drain));
}

bool UcxPeer::awaits_answer() const { return is_listened_to() && drain_.pending(); }

bool UcxPeer::has_unsent_frames() const {
  return is_listened_to() && std::ranges::any_of(all_channels, [&](Channel channel) {
           return engine::is_before(queues_[static_cast<size_t>(channel)].completed,
                                    load_acquire(outbox_.ring(channel).published));
         });
}

bool UcxPeer::has_unsent_notice() const {
  return direction_ == Direction::outgoing && !is_broken() && outbox_.notice.is_posted() &&
         (!notice_ || notice_->pending());
}

bool UcxPeer::is_moving_frames() const {
  return std::ranges::any_of(queues_, [](const Queue& queue) {
    return std::ranges::any_of(queue.transfers, &UcxRequest::pending, &Posted::request) ||
           (queue.backlog && queue.backlog->is_receiving());
  });
}

bool UcxPeer::is_sending() const {
  return direction_ == Direction::outgoing &&
         (drain_.pending() || (notice_ && notice_->pending()) ||
          (granting_ && granting_->pending()) || is_moving_frames());
}

void UcxPeer::retire() {
  if (direction_ == Direction::outgoing) return;
  drain_.cancel(worker_.get());
  if (granting_) granting_->cancel(worker_.get());
  for (const Queue& queue : queues_) {
    for (const Posted& posted : queue.transfers) posted.request.cancel(worker_.get());
  }
}

bool UcxPeer::linger() {
  if (direction_ == Direction::outgoing) return !is_sending();
  // Over a closed connection nothing more arrives, also of a message that has begun.
  const bool is_cut_off = connection_->is_closed();
  if (!is_cut_off && is_moving_frames()) return false;
  registration_.reset();
  memory_.reset();
  for (Queue& queue : queues_) queue.backlog.reset();
  // Until its notice the peer may be sending, and must not take a dropped frame for delivered.
  if (!is_cut_off && notice_ && notice_->pending()) return false;
  stop_listening();
  worker_.discard_waiting(first_tag_, ~ucp_tag_t{0} << subject_bits);
  return true;
}

void UcxPeer::stop_listening() const {
  if (direction_ == Direction::incoming && notice_) notice_->cancel(worker_.get());
}

}  // namespace venturi
