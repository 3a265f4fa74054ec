#include "pipeline/links/ucx_peer.hpp"

#include <algorithm>

namespace venturi {
namespace {

using device::Failure;

constexpr std::array<Channel, channel_count> all_channels = {Channel::direct, Channel::scatter,
                                                             Channel::gather};

/// A tag is the sender's rank above a channel, or one of these.
enum class Topic : u8 { greeting = channel_count, notice, drain };

template <class Subject>
ucp_tag_t tag_of(int sender, Subject subject) {
  return static_cast<ucp_tag_t>(sender) << 8 | static_cast<u8>(subject);
}

}  // namespace

UcxPeer::UcxPeer(const OpenUcxWorker& worker, const Connection& connection,
                 const UcxMoverSettings& settings)
    : worker_(worker),
      junction_(connection.junction),
      stripe_(connection.stripe),
      direction_(connection.direction),
      geometry_(settings.geometry),
      backlog_bytes_(settings.backlog_bytes),
      timeline_(*settings.timeline),
      peer_(junction_.peer()),
      inbox_(junction_.inbox()),
      outbox_(junction_.outbox()) {
  for (Queue& queue : queues_) queue.completed = queue.posted = first_sequence + stripe_;
  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER;
  parameters.address = reinterpret_cast<const ucp_address_t*>(connection.address.bytes.data());
  parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  parameters.err_handler = {[](void* self, ucp_ep_h, ucs_status_t status) {
                              static_cast<UcxPeer*>(self)->broken_ = status;
                            },
                            this};
  check_ucx(ucx().ucp_ep_create(worker.get(), &parameters, &endpoint_),
            concat("reaching rank ", peer_, " by UCX").c_str());
  greeting_in_ = worker.receive(&greeting_, 0, tag_of(peer_, Topic::greeting));
  greeting_out_ =
      OpenUcxWorker::send(endpoint_, &greeting_, 0, tag_of(geometry_.rank, Topic::greeting));
  if (direction_ == Direction::outgoing) return;
  notice_in_ = worker.receive(&their_failure_, sizeof(Failure), tag_of(peer_, Topic::notice));
  drain_ = worker.receive(&greeting_, 0, tag_of(peer_, Topic::drain));
  for (const Channel channel : all_channels) {
    queues_[static_cast<size_t>(channel)].backlog.emplace(worker, tag_of(peer_, channel),
                                                          inbox_.ring(channel));
  }
}

bool UcxPeer::connected() const {
  check_ucx(broken_, concat("reaching rank ", peer_, " by UCX").c_str());
  return greeting_in_.status() == UCS_OK && greeting_out_.status() == UCS_OK;
}

bool UcxPeer::advance() {
  if (broken_ != UCS_OK) junction_.mark_broken(Junction::Clock::now());
  bool moved = false;
  if (direction_ == Direction::incoming) {
    if (drain_.status() == UCS_OK) {
      backlog_bytes_.fill(~size_t{0});
      drain_ = worker_.receive(&greeting_, 0, tag_of(peer_, Topic::drain));
      moved = true;
    }
    for (const Channel channel : all_channels) moved = advance_incoming(channel) || moved;
    return receive_notice() || moved;
  }
  // First, so that every frame that was published before it is sent before it.
  const bool leaving = outbox_.notice.is_posted();
  for (const Channel channel : all_channels) moved = advance_outgoing(channel) || moved;
  return (leaving && send_notice()) || moved;
}

bool UcxPeer::send_notice() {
  if (notice_out_ || broken_ != UCS_OK) return false;
  notice_out_ = OpenUcxWorker::send(endpoint_, &outbox_.notice.failure, sizeof(Failure),
                                    tag_of(geometry_.rank, Topic::notice));
  return true;
}

bool UcxPeer::complete(Channel channel) {
  Queue& queue = queues_[static_cast<size_t>(channel)];
  const u64 before = queue.completed;
  while (!queue.requests.empty() && !queue.requests.front().pending()) {
    if (const ucs_status_t status = queue.requests.front().status(); status != UCS_OK) {
      broken_ = status;
      break;
    }
    queue.requests.pop_front();
    queue.completed += junction_.stripes();
    if (direction_ == Direction::outgoing) queue.timer.on_arrival(timeline_);
  }
  if (queue.completed == before) return false;
  junction_.advance(stripe_, direction_, channel, queue.completed);
  return true;
}

bool UcxPeer::advance_outgoing(Channel channel) {
  Queue& queue = queues_[static_cast<size_t>(channel)];
  device::RingCounters& ring = outbox_.ring(channel);
  bool moved = false;
  for (; broken_ == UCS_OK && device::is_before(queue.posted, load_acquire(ring.published));
       queue.posted += junction_.stripes()) {
    const u8* slot = outbox_.slot(channel, queue.posted, geometry_);
    const size_t bytes = Geometry::slot_header_bytes + load<device::SlotHeader>(slot).frame_bytes;
    queue.timer.on_send(bytes);
    queue.requests.push_back(
        OpenUcxWorker::send(endpoint_, slot, bytes, tag_of(geometry_.rank, channel)));
    moved = true;
  }
  return complete(channel) || moved;
}

bool UcxPeer::advance_incoming(Channel channel) {
  Queue& queue = queues_[static_cast<size_t>(channel)];
  device::RingCounters& ring = inbox_.ring(channel);
  bool moved = false;
  for (; queue.backlog->empty() && queue.posted - load_acquire(ring.released) < geometry_.slots;
       queue.posted += junction_.stripes()) {
    queue.requests.push_back(worker_.receive(inbox_.slot(channel, queue.posted, geometry_),
                                             geometry_.slot_bytes, tag_of(peer_, channel)));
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
  if (!queue.requests.empty()) return false;
  if (queue.posted - load_acquire(inbox_.ring(channel).released) >= geometry_.slots) {
    return backlog.grow(backlog_bytes_[index]);
  }
  if (backlog.empty() || backlog.status() == UCS_INPROGRESS) return false;
  if (backlog.status() != UCS_OK) {
    broken_ = backlog.status();
    return false;
  }
  backlog.note_free_slot();
  backlog.deliver({inbox_.slot(channel, queue.posted, geometry_), geometry_.slot_bytes}, [&] {
    queue.completed = queue.posted += junction_.stripes();
    junction_.advance(stripe_, direction_, channel, queue.completed);
  });
  return true;
}

bool UcxPeer::receive_notice() {
  const bool arrived = notice_in_.status() == UCS_OK;
  const bool is_open = broken_ == UCS_OK && !junction_.is_lost(Junction::Clock::now());
  if (has_ended_ || (is_open && !arrived)) return false;
  has_ended_ = true;
  junction_.end(stripe_, arrived ? std::optional(their_failure_) : std::nullopt);
  return true;
}

// A peer that has failed takes no more. One that has left in order has all that it wanted.
bool UcxPeer::is_listened_to() const {
  return direction_ == Direction::outgoing && broken_ == UCS_OK && !inbox_.notice.is_posted();
}

void UcxPeer::ask_to_drain() {
  if (!is_listened_to()) return;
  drain_ = OpenUcxWorker::send(endpoint_, &greeting_, 0, tag_of(geometry_.rank, Topic::drain));
}

bool UcxPeer::awaits_answer() const { return is_listened_to() && drain_.pending(); }

bool UcxPeer::has_unsent_frames() const {
  return is_listened_to() && std::ranges::any_of(all_channels, [&](Channel channel) {
           return device::is_before(queues_[static_cast<size_t>(channel)].completed,
                                    load_acquire(outbox_.ring(channel).published));
         });
}

bool UcxPeer::has_unsent_notice() const {
  return direction_ == Direction::outgoing && broken_ == UCS_OK && outbox_.notice.is_posted() &&
         (!notice_out_ || notice_out_->pending());
}

bool UcxPeer::is_sending() const {
  if (greeting_out_.pending()) return true;
  if (direction_ == Direction::incoming) return false;
  return drain_.pending() || (notice_out_ && notice_out_->pending()) ||
         std::ranges::any_of(queues_, [](const Queue& queue) {
           return std::ranges::any_of(queue.requests, &UcxRequest::pending);
         });
}

// A flush would not end the sends that wait for their receives.
void UcxPeer::close(bool flush) {
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = flush && broken_ == UCS_OK && !is_sending() ? 0 : UCP_EP_CLOSE_FLAG_FORCE;
  closing_ = UcxRequest(ucx().ucp_ep_close_nbx(endpoint_, &parameters));
}

void UcxPeer::cancel_receives() const {
  for (const Queue& queue : queues_) {
    if (direction_ == Direction::outgoing) break;
    for (const UcxRequest& request : queue.requests) request.cancel(worker_.get());
  }
  greeting_in_.cancel(worker_.get());
  notice_in_.cancel(worker_.get());
  if (direction_ == Direction::incoming) drain_.cancel(worker_.get());
}

bool UcxPeer::closed() const { return !closing_.pending() && !is_sending(); }

}  // namespace venturi
