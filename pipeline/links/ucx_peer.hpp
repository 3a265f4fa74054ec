// One direction of the ucx link to one peer. A slot is one tagged message, and a receive is posted
// for each free slot. A rank's notice follows its frames.
#pragma once

#include <deque>

#include "pipeline/links/ucx_worker.hpp"

namespace venturi {

enum class Direction : u8 { outgoing, incoming };

/// UCX keeps its address, so it cannot move.
class UcxPeer {
 public:
  /// Starts to connect.
  UcxPeer(const OpenUcxWorker& worker, Direction direction, const UcxRoute& route,
          const Geometry& geometry, Timeline& timeline);
  UcxPeer(const UcxPeer&) = delete;
  UcxPeer& operator=(const UcxPeer&) = delete;

  /// Whether a message has gone each way. Throws if the peer cannot be reached.
  [[nodiscard]] bool connected() const;

  /// Does what the rings and UCX allow, and returns whether there was anything.
  bool advance();

  /// For the outgoing direction: whether frames that the peer can still take are in the outbox.
  [[nodiscard]] bool has_unsent_frames() const;
  [[nodiscard]] bool has_unsent_notice() const;

  /// Ends all sends. They are over once closed() is true.
  void close(bool flush);
  [[nodiscard]] bool closed() const;

  /// Last of all, since UCX complains of a message that arrives afterwards.
  void cancel_receives() const;

 private:
  struct Queue {
    u64 posted = first_sequence;
    std::deque<UcxRequest> requests;
    TransferTimer timer;

    [[nodiscard]] u64 completed() const { return posted - requests.size(); }
  };

  /// Counts the transfers that have finished, in order, in a ring's counter.
  bool complete(Queue& queue, u64& counter);
  bool advance_outgoing(Channel channel);
  bool advance_incoming(Channel channel);
  bool send_notice();
  bool receive_notice();

  const OpenUcxWorker& worker_;
  Direction direction_;
  Geometry geometry_;
  Timeline& timeline_;
  int peer_;
  device::Mailbox& inbox_;
  device::Mailbox& outbox_;
  ucp_ep_h endpoint_ = nullptr;
  ucs_status_t broken_ = UCS_OK;
  std::shared_ptr<std::atomic<bool>> route_is_broken_;
  std::array<Queue, channel_count> queues_;
  u8 greeting_ = 0;
  UcxRequest greeting_out_;
  UcxRequest greeting_in_;
  device::Failure their_failure_{};
  UcxRequest notice_in_;
  std::optional<UcxRequest> notice_out_;
  UcxRequest closing_;
};

}  // namespace venturi
