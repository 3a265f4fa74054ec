#include <algorithm>

#include "base/trace.hpp"
#include "pipeline/transport/message/handshake.hpp"
#include "pipeline/transport/message/staging.hpp"

namespace venturi {
namespace {

using engine::Failure;
using engine::FlatStage;
using engine::Mailbox;

// Only frames cross the link. A slot's header is made from the signature that its peer announced.
class MessageTransport final : public Transport, private MessageListener {
 public:
  MessageTransport(const TransportContext& context, std::unique_ptr<MessageLink> link,
                   MemorySpace space)
      : Transport(context),
        geometry_(endpoint_.geometry),
        timeline_(context.settings.timeline),
        space_(space),
        headers_(MemorySpace::host, mailboxes() * mailbox_bytes()),
        frames_(space, mailboxes() * geometry_.rings_bytes()),
        handshake_(geometry_.rank, geometry_.ranks),
        link_(std::move(link)) {
    for_each_connection([&](engine::Connection& connection, size_t index) {
      connection.mailbox =
          new (headers_.data() + index * mailbox_bytes()) Mailbox(Mailbox::empty());
    });
  }

  [[nodiscard]] MemorySpace frame_space() const override { return space_; }

  void announce(std::span<const Operation> operations) override {
    operations_ = operations;
    for (const Operation& operation : operations) {
      for (const int peer : peers_) {
        if (operation.involves(peer))
          endpoint_.traffic.add(endpoint_.peer(peer).route, operation.signature,
                                {0, sizeof(Signature)});
      }
    }
    handshake_.begin(operations, *link_);
  }

  void start(engine::Program& program) override {
    u8* const frames = frames_.take();
    for_each_connection([&](engine::Connection& connection, size_t index) {
      connection.frames = frames + index * geometry_.rings_bytes();
    });
    held_.resize(operations_.size());
    for (FlatStage& stage :
         std::span(const_cast<FlatStage*>(program.stages()), program.stage_count)) {
      held_[stage.operation].push_back({&stage, std::exchange(stage.fence, ~u32{0})});
      for (u32 i = 0; i < u32{stage.sources} + stage.sinks && stage.bytes > 0; ++i) {
        const auto [buffer, ring] = program.ports()[stage.first_port + i];
        if (buffer != nullptr || geometry_.is_loop(ring.peer)) continue;
        if (i < stage.sources) {
          incoming_[ring].due[stage.operation] += ceil_div(stage.bytes, geometry_.chunk_bytes);
        } else {
          outgoing_[ring].operation = stage.operation;
        }
      }
    }
  }

  bool poll() override {
    // A receive is posted before a step can run, so that the peer's frame crosses meanwhile.
    post_transfers();
    link_->poll(*this);
    if (!held_.empty())
      std::ranges::for_each(handshake_.take_decided(), [&](size_t operation) { admit(operation); });
    post_transfers();
    for (const auto& [peer, departure] : departures_) tell_lanes(peer, departure);
    return std::exchange(moved_, false);
  }

  void add_waits(std::vector<Failure>& waits) const override {
    const auto add = [&](int peer, Failure::Phase phase, size_t operation) {
      waits.push_back({.rank = geometry_.rank,
                       .peer = peer,
                       .phase = phase,
                       .ours = operations_[operation].signature});
    };
    // A transfer from a peer that has died can hold up those that the lanes wait for.
    for (const auto& [ring, in] : incoming_) {
      if (!in.receiving.empty() && endpoint_.peer(ring.peer).in.mailbox->notice.is_posted())
        add(ring.peer, Failure::Phase::transfer, in.receiving.front());
    }
    for (const int peer : peers_) {
      if (const auto operation = handshake_.awaited_from(peer))
        add(peer, Failure::Phase::joining, *operation);
    }
    for (const auto& [ring, out] : outgoing_) {
      if (!out.sending.empty()) add(ring.peer, Failure::Phase::last_frames, out.operation);
    }
  }

  bool finish() override {
    const auto is_sending = [](const auto& entry) { return !entry.second.sending.empty(); };
    if (!handshake_.finished() || std::ranges::any_of(outgoing_, is_sending) || !link_->flushed())
      return false;
    incoming_.clear();
    outgoing_.clear();
    held_.clear();
    frames_.give_back();
    return true;
  }

  [[nodiscard]] std::string refusal() const override { return handshake_.refusal(); }

  void abort() noexcept override {
    if (!link_->abort()) frames_.abandon();
  }

 private:
  struct Held {
    FlatStage* stage;
    u32 fence;
  };

  // The rings of this call. Their counters say how far they are.
  struct Incoming {
    std::map<size_t, u64> due;     ///< By operation: the frames that have no receive yet.
    std::deque<size_t> receiving;  ///< The operations of the slots from `published` on.
  };

  struct Outgoing {
    size_t operation = 0;
    std::deque<trace::Range> sending;  ///< For the slots from `released` on.
    TransferTimer timer;
  };

  struct Departure {
    bool is_orderly;
    /// What a peer sent just before its process ended may still be on its way.
    Deadline grace{2};
  };

  [[nodiscard]] size_t mailboxes() const { return 2 * peers_.size() + geometry_.loops; }

  [[nodiscard]] size_t mailbox_bytes() const {
    return Geometry::mailbox_header_bytes +
           channel_count * geometry_.slots * Geometry::slot_header_bytes;
  }

  /// With the index of its mailbox. The two of a loop have the same.
  template <class Visit>
  void for_each_connection(const Visit& visit) {
    size_t index = 0;
    for (const int peer : peers_) {
      visit(endpoint_.peer(peer).in, index++);
      visit(endpoint_.peer(peer).out, index++);
    }
    for (size_t level = 0; level < geometry_.loops; ++level) {
      engine::Peer& loop = endpoint_.peer(loop_peer(geometry_.rank, geometry_.ranks, level));
      visit(loop.in, index + level);
      visit(loop.out, index + level);
    }
  }

  /// An empty stage would only carry its signature, which the handshake has compared.
  void admit(size_t operation) {
    for (const auto [stage, fence] : held_[operation]) {
      stage->fence = fence;
      if (handshake_.verdict(operation) == Handshake::Verdict::refused || stage->bytes == 0)
        *stage = {.operation = stage->operation, .fence = fence};
    }
    moved_ = true;
  }

  void post_receives(RingId id, Incoming& in) {
    const engine::Ring ring = endpoint_.ring(id, true);
    while (!in.due.empty()) {
      auto& [operation, frames] = *in.due.begin();
      const Handshake::Verdict verdict = handshake_.verdict(operation);
      const u64 next = ring.counters().published + in.receiving.size();
      if (verdict == Handshake::Verdict::refused || frames == 0) {
        in.due.erase(in.due.begin());
        continue;
      }
      if (verdict == Handshake::Verdict::pending ||
          next - ring.counters().released == geometry_.slots)
        return;
      link_->receive(id, ring.frame(next), geometry_.slot_bytes_of(id.channel));
      in.receiving.push_back(operation);
      --frames;
    }
  }

  void post_sends(RingId id, Outgoing& out) {
    const engine::Ring ring = endpoint_.ring(id, false);
    for (u64 next = ring.counters().released + out.sending.size();
         next != ring.counters().published; ++next) {
      out.sending.emplace_back(transfer_stage);
      out.timer.on_send(ring.header(next).frame_bytes);
      link_->send(id, ring.frame(next), ring.header(next).frame_bytes);
    }
  }

  void post_transfers() {
    for (auto& [ring, in] : incoming_) post_receives(ring, in);
    for (auto& [ring, out] : outgoing_) post_sends(ring, out);
  }

  /// Once the transfers that the peer took part in before it left are over.
  void tell_lanes(int peer, const Departure& departure) {
    const auto is_moving = [&](const auto& rings, const auto transfers) {
      return std::ranges::any_of(rings, [&](const auto& entry) {
        return entry.first.peer == peer && !(entry.second.*transfers).empty();
      });
    };
    engine::Notice& notice = endpoint_.peer(peer).in.mailbox->notice;
    if (notice.is_posted()) return;
    if ((is_moving(incoming_, &Incoming::receiving) || is_moving(outgoing_, &Outgoing::sending)) &&
        (departure.is_orderly || !departure.grace.expired())) {
      return;
    }
    notice.post(
        {departure.is_orderly ? Failure::Kind::departed : Failure::Kind::unreachable, peer});
  }

  void on_signature(int peer, const Signature& signature) override {
    handshake_.on_signature(peer, signature);
    moved_ = true;
  }

  void on_sent(RingId ring) override {
    Outgoing& out = outgoing_.at(ring);
    out.sending.pop_front();
    out.timer.on_arrival(timeline_);
    ++endpoint_.ring(ring, false).counters().released;
    moved_ = true;
  }

  void on_received(RingId id, size_t bytes) override {
    std::deque<size_t>& receiving = incoming_.at(id).receiving;
    const engine::Ring ring = endpoint_.ring(id, true);
    ring.header(ring.counters().published++) =
        engine::SlotHeader::of(handshake_.signature_of(id.peer, receiving.front()), bytes);
    receiving.pop_front();
    moved_ = true;
  }

  void on_peer_left(int peer, bool orderly) override {
    departures_.try_emplace(peer, Departure{orderly});
  }

  const Geometry& geometry_;
  Timeline& timeline_;
  MemorySpace space_;
  Block headers_;
  Staging frames_;
  Handshake handshake_;
  std::unique_ptr<MessageLink> link_;  ///< It ends before the frames are freed.
  std::map<int, Departure> departures_;

  std::span<const Operation> operations_;
  std::vector<std::vector<Held>> held_;  ///< By operation: stages that wait for its verdict.
  std::map<RingId, Incoming> incoming_;
  std::map<RingId, Outgoing> outgoing_;
  bool moved_ = false;
};

}  // namespace

std::unique_ptr<Transport> connect_by_messages(const TransportContext& context,
                                               std::unique_ptr<MessageLink> link,
                                               MemorySpace space) {
  std::unique_ptr<Transport> transport;
  context.settings.bootstrap.together(
      [&] { transport = std::make_unique<MessageTransport>(context, std::move(link), space); });
  return transport;
}

}  // namespace venturi
