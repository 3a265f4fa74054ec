#include "pipeline/transport/connections.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/engine/resident/executor.hpp"
#include "pipeline/engine/resident/workspace.hpp"
#include "pipeline/transport/ipc/peer_probe.hpp"

namespace venturi::engine {
namespace {

constexpr size_t status_bytes = round_up(sizeof(StatusPage), 4 * kib);

/// Where a rank's inboxes are, as it tells the others.
struct Directory {
  SegmentHandle p2p;
  SegmentHandle shm;
  u8 position[max_ranks];  ///< Of each peer's inbox in the segment of its link.
};

size_t count_peers(std::span<const Route> routes, int rank, LinkKind link) {
  const auto all = static_cast<size_t>(std::ranges::count(routes, link, &Route::link));
  return routes[static_cast<size_t>(rank)].link == link ? all - 1 : all;
}

}  // namespace

size_t mailboxes_needed(std::span<const Route> routes, int rank) {
  return routes.size() - 1 + count_peers(routes, rank, LinkKind::ucx);
}

size_t footprint(const Geometry& geometry, size_t mailboxes, bool has_gpu) {
  return status_bytes + (mailboxes + (geometry.has_loops ? 1 : 0)) * geometry.mailbox_bytes() +
         (has_gpu ? sizeof(Workspace) : 0);
}

Connections::Connections(Bootstrap& bootstrap, const Geometry& geometry, const Options& options,
                         const FabricSettings& settings, std::vector<Route> routes, int device,
                         UcxRoutes ucx, Timeline& timeline)
    : routes_(std::move(routes)),
      device_(device),
      timeline_(timeline),
      endpoint_{.geometry = geometry,
                .codec = options.codec,
                .timeout_ns = static_cast<u64>(std::min(options.timeout_seconds, 1e9) * 1e9),
                .holds_stream = settings.holds_stream} {
  // A GPU moves whole cache lines over PCIe faster, and skips the gaps. UCX would send them.
  if (peers_on(LinkKind::shm) > 0 && peers_on(LinkKind::ucx) == 0) {
    endpoint_.payload_alignment = Geometry::slot_header_bytes;
  }
  for (size_t peer = 0; peer < routes_.size(); ++peer) endpoint_.peers[peer].route = routes_[peer];
  bootstrap.together([&] { allocate(); });
  attach_peers(bootstrap);
  probe_peers(bootstrap);
  start_ucx(bootstrap, std::move(ucx), options.timeout_seconds, settings.backlog_bytes);
}

size_t Connections::peers_on(LinkKind link) const {
  return count_peers(routes_, endpoint_.geometry.rank, link);
}

Mailbox* Connections::mailbox_at(u8* first, size_t index) const {
  return reinterpret_cast<Mailbox*>(first + index * endpoint_.geometry.mailbox_bytes());
}

void Connections::allocate() {
  const size_t each = endpoint_.geometry.mailbox_bytes();
  const size_t for_ucx = 2 * peers_on(LinkKind::ucx);
  const bool has_loops = endpoint_.geometry.has_loops;
  private_ = make_shared_segment(status_bytes + (for_ucx + (has_loops ? 1 : 0)) * each, device_);
  private_->withdraw();
  status() = {};
  endpoint_.status = &status();
  if (has_loops) {
    PeerEnds& own = endpoint_.peers[endpoint_.geometry.rank];
    own.inbox = own.outbox = mailbox_at(private_->data() + status_bytes, for_ucx);
    *own.inbox = Mailbox::empty();
  }
  if (peers_on(LinkKind::p2p) > 0)
    p2p_inboxes_ = make_device_segment(peers_on(LinkKind::p2p) * each);
  if (peers_on(LinkKind::shm) > 0) {
    shm_inboxes_ = make_shared_segment(peers_on(LinkKind::shm) * each, device_);
  }
}

void Connections::attach_peers(Bootstrap& bootstrap) {
  const auto rank = static_cast<size_t>(bootstrap.rank());
  const size_t each = endpoint_.geometry.mailbox_bytes();
  const Mailbox empty = Mailbox::empty();
  Directory mine{};
  bootstrap.together([&] {
    std::map<LinkKind, u8> placed;
    for (size_t peer = 0; peer < routes_.size(); ++peer) {
      if (peer == rank) continue;
      const size_t position = mine.position[peer] = placed[routes_[peer].link]++;
      PeerEnds& ends = endpoint_.peers[peer];
      if (routes_[peer].link == LinkKind::ucx) {
        ends.inbox = mailbox_at(private_->data() + status_bytes, 2 * position);
        ends.outbox = mailbox_at(private_->data() + status_bytes, 2 * position + 1);
        *ends.inbox = *ends.outbox = empty;
      } else {
        const bool direct = routes_[peer].link == LinkKind::p2p;
        Segment& segment = direct ? *p2p_inboxes_ : *shm_inboxes_;
        ends.inbox = mailbox_at(segment.data(), position);
        segment.write(position * each, &empty, sizeof(empty));
        (direct ? mine.p2p : mine.shm) = segment.handle();
      }
    }
  });
  const std::vector<Directory> directories = bootstrap.gather(mine);
  bootstrap.together([&] {
    for (size_t peer = 0; peer < routes_.size(); ++peer) {
      if (peer == rank || routes_[peer].link == LinkKind::ucx) continue;
      const Directory& theirs = directories[peer];
      const size_t offset = theirs.position[rank] * each;
      attached_.push_back(routes_[peer].link == LinkKind::p2p
                              ? attach_device_segment(theirs.p2p, offset)
                              : attach_shared_segment(theirs.shm, offset, each, device_));
      endpoint_.peers[peer].outbox = reinterpret_cast<Mailbox*>(attached_.back().get());
    }
  });
  if (shm_inboxes_) shm_inboxes_->withdraw();
}

void Connections::probe_peers(Bootstrap& bootstrap) {
  std::vector<int> peers;
  for (int peer = 0; peer < bootstrap.ranks(); ++peer) {
    if (peer != bootstrap.rank() && endpoint_.peers[peer].route.link == LinkKind::p2p)
      peers.push_back(peer);
  }
  probe_peer_writes(
      bootstrap, peers,
      [&](int peer, u64 word) { store_by_kernel(&endpoint_.peers[peer].outbox->probe, word); },
      [&](int peer) { return load_from_device(&endpoint_.peers[peer].inbox->probe); });
}

void Connections::start_ucx(Bootstrap& bootstrap, UcxRoutes ucx, double timeout_seconds,
                            const BacklogLimits& backlog_bytes) {
  for (UcxRoute& route : ucx.routes) {
    route.inbox = endpoint_.peers[route.peer].inbox;
    route.outbox = endpoint_.peers[route.peer].outbox;
  }
  bootstrap.together([&] {
    if (ucx.routes.empty()) return;
    transport_ =
        start_ucx_transport(std::move(ucx), {endpoint_.geometry, &status(), activity_, &timeline_,
                                             timeout_seconds, backlog_bytes, private_->pages()});
  });
}

void Connections::depart() {
  if (std::exchange(departed_, true)) return;
  drain();  // The notice follows the frames.
  const bool aborted = load_relaxed(status().abort_requested) != 0;
  // An executor that failed has told the peers itself. A p2p peer may have freed its inbox.
  for (size_t peer = 0; peer < routes_.size() && !status().notice.is_posted(); ++peer) {
    Mailbox* outbox = endpoint_.peers[peer].outbox;
    if (outbox == nullptr || routes_[peer].link == LinkKind::p2p) continue;
    outbox->notice.post({.kind = aborted ? Failure::Kind::aborted : Failure::Kind::departed,
                         .rank = endpoint_.geometry.rank});
  }
  transport_.reset();
}

void Connections::drain() {
  if (transport_) transport_->drain();
}

void Connections::rest(bool for_good) {
  if (transport_) transport_->rest(for_good);
}

u64 Connections::begin_call() {
  const u64 call = ++activity_->begun_calls;
  if (transport_) transport_->wake();
  return call;
}

std::shared_ptr<GraphCalls> Connections::new_graph() const {
  if (!transport_) return nullptr;
  const auto calls = std::make_shared<GraphCalls>();
  calls->activity = activity_;
  return calls;
}

void GraphCalls::begin() const {
  activity->begun_replays += kernels;
  const std::lock_guard lock(activity->mutex);
  if (activity->transport != nullptr) activity->transport->wake();
}

void Connections::collect_steps(u64 clock_offset) {
  if (transport_) transport_->flush();  // The last transfers are timed only when they are over.
  const u64 end = load_relaxed(status().recorded_steps);
  const u64 first =
      end - std::min(end - std::exchange(collected_steps_, end), StatusPage::kept_records);
  for (u64 number = first; number < end; ++number) {
    const StepRecord& step = status().records[number % StatusPage::kept_records];
    timeline_.add({codec::stage_name(step.kind), step.begin_ns + clock_offset,
                   step.end_ns + clock_offset, step.bytes});
  }
}

std::optional<Error> Connections::failure() const {
  if (!status().notice.is_posted()) return std::nullopt;
  return to_error(status().notice.failure, endpoint_.geometry.rank);
}

Traffic Connections::traffic() const { return status().traffic.read(); }

size_t Connections::staging_bytes() const {
  const Geometry& geometry = endpoint_.geometry;
  return footprint(geometry, mailboxes_needed(routes_, geometry.rank), device_ != no_device);
}

}  // namespace venturi::engine
