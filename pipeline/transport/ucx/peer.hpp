// One direction of one stripe of the ucx link to one peer. A slot is one tagged message, and a
// receive is posted for each free slot: at once, or with several peers when its frame is announced
// and the window has room. A rank's notice follows its frames, on every stripe. The first stripe
// also carries history's grants, from a rank's inbox to its peer's outbox.
//
// A rank that is leaving asks its peers to *drain* it: to take its last frames into their backlogs.
#pragma once

#include <deque>

#include "pipeline/transport/ucx/backlog.hpp"
#include "pipeline/transport/ucx/connection.hpp"
#include "pipeline/transport/ucx/reassembly.hpp"
#include "pipeline/transport/ucx/window.hpp"

namespace venturi {

/// A communicator's.
struct UcxSettings {
  Geometry geometry;
  const engine::StatusPage* status;
  std::shared_ptr<Activity> activity;
  Timeline* timeline;
  double timeout_seconds;
  BacklogLimits backlog_bytes;
  std::shared_ptr<void> memory;  ///< Of the mailboxes. A transfer can outlive the transport.
};

/// Where a peer has its place.
struct PeerPlace {
  Reassembly& reassembly;
  size_t stripe;
  Direction direction;
  u32 number;  ///< Of the communicator, in the process that receives.
  std::shared_ptr<const UcxConnection> connection;
};

/// UCX keeps its address, so it cannot move.
class UcxPeer {
 public:
  /// It borrows the `windows`, which may be null, until it is retired.
  UcxPeer(const UcxWorker& worker, const PeerPlace& place, const UcxSettings& settings,
          Windows* windows, UcxRegistration registration);
  UcxPeer(const UcxPeer&) = delete;
  UcxPeer& operator=(const UcxPeer&) = delete;

  [[nodiscard]] const UcxConnection& connection() const { return *connection_; }

  /// Does what the rings and UCX allow, and returns whether there was anything.
  bool advance();

  /// Whether it has frames to send that the peer can still take.
  [[nodiscard]] bool has_unsent_frames() const;
  [[nodiscard]] bool has_unsent_notice() const;
  [[nodiscard]] bool is_sending() const;

  /// The peer's answer also shows that all that was sent before has reached it.
  void ask_to_drain();
  [[nodiscard]] bool awaits_answer() const;

  /// Once its communicator has ended: it takes no more frames, and leaves the rings alone.
  void retire();

  /// In place of advance(), once it is retired. A transfer that has begun cannot be stopped, and
  /// what the peer still sends must be dropped. Returns whether all that is over.
  bool linger();

  /// Last of all, since UCX complains of a message that arrives afterwards.
  void stop_listening() const;

 private:
  using Grants = std::array<u64, feed_kinds>;

  struct Posted {
    UcxRequest request;
    size_t sent_bytes = 0;                         ///< In the send window.
    std::optional<ReceiveWindow::Transfer> paced;  ///< In the receive window.
  };

  /// This stripe's slots of a ring: `transfers` has those from `completed` up to `posted`.
  struct Queue {
    u64 completed = 0;
    u64 posted = 0;
    std::deque<Posted> transfers;
    std::optional<ReceiveWindow::Transfer> lined_up;
    TransferTimer timer;
    std::optional<Backlog> backlog;  ///< The frames from `posted` on, if it is incoming.
  };

  template <class Subject>
  [[nodiscard]] ucp_tag_t tag_of(Subject subject) const {
    return first_tag_ | static_cast<u8>(subject);
  }

  /// Tells the reassembly of the transfers that have finished, in order.
  bool complete(Channel channel);
  bool advance_outgoing(Channel channel);
  bool advance_incoming(Channel channel);
  bool may_receive(Channel channel);
  bool advance_backlog(Channel channel);
  [[nodiscard]] bool is_broken() const { return has_failed_ || connection_->is_broken(); }
  [[nodiscard]] bool is_listened_to() const;
  [[nodiscard]] bool is_moving_frames() const;
  bool send_notice();
  bool receive_notice();
  void send_grants();
  void receive_grants();

  const UcxWorker& worker_;
  std::shared_ptr<const UcxConnection> connection_;
  std::shared_ptr<void> memory_;
  UcxRegistration registration_;  ///< Of the mailbox that it serves.
  Reassembly& reassembly_;
  Windows* windows_;
  size_t stripe_;
  Direction direction_;
  Geometry geometry_;
  BacklogLimits backlog_bytes_;
  Timeline& timeline_;
  ucp_tag_t first_tag_;
  engine::Mailbox& inbox_;
  engine::Mailbox& outbox_;
  bool has_failed_ = false;
  bool has_ended_ = false;
  std::array<Queue, channel_count> queues_;
  engine::Failure failure_{};  ///< What the notice carries.
  std::optional<UcxRequest> notice_;
  UcxRequest drain_;
  Grants grants_{};
  std::optional<UcxRequest> granting_;
};

}  // namespace venturi
