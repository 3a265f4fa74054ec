#include <algorithm>
#include <utility>

#include "base/waiting.hpp"
#include "pipeline/transport/ipc/segment.hpp"
#include "pipeline/transport/ucx/stripe.hpp"

namespace venturi {
namespace {

/// Without a timeout: how long a peer's process may take none of our last frames.
constexpr double draining_seconds = 30;

/// The same after an abort, however many it takes.
constexpr double aborting_seconds = 1;

/// One communicator's part of the proxies' work.
class UcxTransport final : public Transport {
 public:
  explicit UcxTransport(const TransportContext& context)
      : Transport(context),
        mailboxes_(make_shared_segment(2 * peers_.size() * endpoint_.geometry.mailbox_bytes(),
                                       context.settings.device)),
        settings_{endpoint_.geometry,
                  endpoint_.status,
                  context.activity,
                  &context.settings.timeline,
                  context.settings.timeout_seconds,
                  context.settings.backlog_bytes,
                  mailboxes_->pages()},
        routes_(std::move(*context.settings.ucx)) {
    mailboxes_->withdraw();
    const size_t stripes = routes_.routes.front().paths.size();
    u8* next = mailboxes_->data();
    for (const UcxRoute& route : routes_.routes) {
      engine::Peer& peer = endpoint_.peer(route.peer);
      for (engine::Connection* connection : {&peer.in, &peer.out}) {
        connection->mailbox = new (next) engine::Mailbox(engine::Mailbox::empty());
        next += endpoint_.geometry.mailbox_bytes();
      }
      reassemblies_.emplace_back(route.peer, *peer.in.mailbox, *peer.out.mailbox, stripes);
    }
    for (size_t stripe = 0; stripe < stripes; ++stripe) {
      for (const Direction direction : {Direction::outgoing, Direction::incoming})
        add_part(stripe, direction);
    }
    const std::lock_guard lock(settings_.activity->mutex);
    settings_.activity->sleepers.push_back(this);
  }

  // The memory stays, since freeing it would wait for the GPU.
  void depart(const engine::Failure* notice) override {
    Transport::depart(notice);
    {
      const std::lock_guard lock(settings_.activity->mutex);
      std::erase(settings_.activity->sleepers, this);
    }
    wait_while(&UcxPeer::has_unsent_notice, parting_seconds);
    parts_.clear();
    routes_ = {};
  }

  void wake() override {
    for (const Part& part : parts_) part.proxy.wake();
  }

  void rest(bool for_good) override {
    for (const Part& part : parts_) part.proxy.rest(for_good);
  }

  void drain() override {
    if (!calls_are_over()) return;
    const Deadline after_abort(aborting_seconds);
    const auto is_due = [&](const UcxPeer& peer) {
      const bool aborted = load_relaxed(settings_.status->abort_requested) != 0;
      return peer.has_unsent_frames() && !(aborted && after_abort.expired());
    };
    ask_to_drain();
    wait_while(is_due,
               settings_.timeout_seconds > 0 ? settings_.timeout_seconds : draining_seconds);
    // A process that exits can lose what its sockets still hold.
    ask_to_drain();
    wait_while(&UcxPeer::awaits_answer, parting_seconds);
  }

  void flush() override {
    if (calls_are_over()) wait_while(&UcxPeer::has_unsent_frames, parting_seconds);
  }

 private:
  struct Part {
    const UcxTransport& transport;
    UcxProxy& proxy;
    UcxProxy::Client& client;

    Part(const UcxTransport& of, UcxProxy& at, std::span<const PeerPlace> peers)
        : transport(of), proxy(at), client(at.add(of.settings_, peers)) {}
    ~Part() { proxy.remove(client, transport.calls_are_over()); }
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;
  };

  void add_part(size_t stripe, Direction direction) {
    const auto way_of = [&](const UcxRoute& route) -> const UcxWay& {
      return static_cast<const OpenUcxPath&>(*route.paths[stripe])
          .ways.at(static_cast<size_t>(direction));
    };
    std::vector<PeerPlace> peers;
    peers.reserve(routes_.routes.size());
    auto reassembly = reassemblies_.begin();
    for (const UcxRoute& route : routes_.routes) {
      peers.push_back({*reassembly++, stripe, direction,
                       direction == Direction::outgoing ? route.number : routes_.number,
                       way_of(route).connection});
    }
    parts_.emplace_back(*this, *way_of(routes_.routes.front()).proxy, peers).proxy.attend();
  }

  /// And none has failed.
  [[nodiscard]] bool calls_are_over() const {
    const engine::StatusPage& status = *settings_.status;
    return !status.notice.is_posted() && !settings_.activity->may_run(status);
  }

  void ask_to_drain() {
    for (const Part& part : parts_) {
      const auto held = part.proxy.lock();
      std::ranges::for_each(part.client.peers, &UcxPeer::ask_to_drain);
    }
  }

  /// Until `holds` of no peer, or nothing has moved for `patience_seconds`.
  void wait_while(const std::function<bool(const UcxPeer&)>& holds, double patience_seconds) {
    for (const Part& part : parts_) part.proxy.attend();
    u64 earlier_moves = 0;
    for (Deadline deadline(patience_seconds); !deadline.expired();
         std::this_thread::sleep_for(std::chrono::microseconds(50))) {
      bool waits = false;
      u64 moves = 0;
      for (const Part& part : parts_) {
        const auto held = part.proxy.lock();
        waits = waits || std::ranges::any_of(part.client.peers, holds);
        moves += part.client.moves;
      }
      if (!waits) return;
      if (std::exchange(earlier_moves, moves) != moves) deadline.restart();
    }
  }

  std::unique_ptr<Segment> mailboxes_;  ///< An inbox and an outbox for each peer.
  UcxSettings settings_;
  UcxRoutes routes_;
  std::list<Reassembly> reassemblies_;
  std::list<Part> parts_;
};

}  // namespace

std::unique_ptr<Transport> connect_ucx(const TransportContext& context) {
  std::unique_ptr<Transport> transport;
  context.settings.bootstrap.together([&] {
    if (!context.peers.empty()) transport = std::make_unique<UcxTransport>(context);
  });
  return transport;
}

}  // namespace venturi
