// One direction of one stripe of the ucx link to one peer. A slot is one tagged message, and a
// receive is posted for each free slot. A rank's notice follows its frames, on every stripe.
//
// A rank that is leaving asks its peers to *drain* it: to take its last frames into their backlogs.
#pragma once

#include <deque>

#include "pipeline/links/ucx_backlog.hpp"
#include "pipeline/links/ucx_junction.hpp"

namespace venturi {

struct Connection {
  Junction& junction;
  size_t stripe;
  Direction direction;
  const UcxAddress& address;  ///< Of the worker at the other end.
};

/// UCX keeps its address, so it cannot move.
class UcxPeer {
 public:
  /// Starts to connect.
  UcxPeer(const OpenUcxWorker& worker, const Connection& connection,
          const UcxMoverSettings& settings);
  UcxPeer(const UcxPeer&) = delete;
  UcxPeer& operator=(const UcxPeer&) = delete;

  /// Whether a message has gone each way. Throws if the peer cannot be reached.
  [[nodiscard]] bool connected() const;

  /// Does what the rings and UCX allow, and returns whether there was anything.
  bool advance();

  /// Whether it has frames to send that the peer can still take.
  [[nodiscard]] bool has_unsent_frames() const;
  [[nodiscard]] bool has_unsent_notice() const;

  /// The peer's answer also shows that all that was sent before has reached it.
  void ask_to_drain();
  [[nodiscard]] bool awaits_answer() const;

  /// Ends all sends. They are over once closed() is true, for which the worker must progress.
  void close(bool flush);
  [[nodiscard]] bool closed() const;

  /// Last of all, since UCX complains of a message that arrives afterwards.
  void cancel_receives() const;

 private:
  /// This stripe's slots of a ring: `requests` has those from `completed` up to `posted`.
  struct Queue {
    u64 completed = 0;
    u64 posted = 0;
    std::deque<UcxRequest> requests;
    TransferTimer timer;
    std::optional<Backlog> backlog;  ///< The frames from `posted` on, if it is incoming.
  };

  /// Tells the junction of the transfers that have finished, in order.
  bool complete(Channel channel);
  bool advance_outgoing(Channel channel);
  bool advance_incoming(Channel channel);
  bool advance_backlog(Channel channel);
  [[nodiscard]] bool is_listened_to() const;
  [[nodiscard]] bool is_sending() const;
  bool send_notice();
  bool receive_notice();

  const OpenUcxWorker& worker_;
  Junction& junction_;
  size_t stripe_;
  Direction direction_;
  Geometry geometry_;
  BacklogLimits backlog_bytes_;
  Timeline& timeline_;
  int peer_;
  device::Mailbox& inbox_;
  device::Mailbox& outbox_;
  ucp_ep_h endpoint_ = nullptr;
  ucs_status_t broken_ = UCS_OK;
  bool has_ended_ = false;
  std::array<Queue, channel_count> queues_;
  u8 greeting_ = 0;
  UcxRequest greeting_out_;
  UcxRequest greeting_in_;
  device::Failure their_failure_{};
  UcxRequest notice_in_;
  std::optional<UcxRequest> notice_out_;
  UcxRequest drain_;
  UcxRequest closing_;
};

}  // namespace venturi
