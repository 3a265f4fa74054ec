#include "pipeline/transport/connections.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/engine/resident/workspace.hpp"
#include "pipeline/transport/ipc/segment.hpp"

namespace venturi {

void Activity::wake() {
  const std::lock_guard lock(mutex);
  std::ranges::for_each(sleepers, &Transport::wake);
}

void Transport::depart(const engine::Failure* notice) {
  if (notice == nullptr) return;
  for (const int peer : peers_) endpoint_.peer(peer).out.mailbox->notice.post(*notice);
}

namespace engine {
namespace {

constexpr size_t status_bytes = round_up(sizeof(StatusPage), 4 * kib);

#define VENTURI_CONNECTOR(name, ...) std::pair(LinkKind::name, &connect_##name),
constexpr std::array connectors = {VENTURI_LINKS(VENTURI_CONNECTOR)};
#undef VENTURI_CONNECTOR

}  // namespace

size_t mailboxes_needed(std::span<const Route> routes, int rank) {
  size_t mailboxes = 0;
  for (const Route& route : routes) mailboxes += traits_of(route.link).mailboxes;
  return mailboxes - traits_of(routes[static_cast<size_t>(rank)].link).mailboxes;
}

size_t footprint(const Geometry& geometry, size_t mailboxes, bool has_gpu) {
  mailboxes += geometry.loops;
  // One more chunk carries host buffers to the GPU.
  if (geometry.has_frames_apart)
    return mailboxes * geometry.rings_bytes() + (has_gpu ? geometry.chunk_bytes + 4 * kib : 0);
  return status_bytes + mailboxes * geometry.mailbox_bytes() +
         (has_gpu ? Workspace::bytes_for(geometry) : 0);
}

Connections::Connections(const Geometry& geometry, const Options& options,
                         std::span<const Route> routes, const TransportSettings& settings)
    : rank_(geometry.rank),
      timeline_(settings.timeline),
      endpoint_words_(Endpoint::bytes_for(geometry.peers()) / sizeof(u64)) {
  new (&endpoint())
      Endpoint{.geometry = geometry,
               .codec = options.codec,
               .timeout_ns = static_cast<u64>(std::min(options.timeout_seconds, 1e9) * 1e9),
               .holds_stream = options.policies.holds_stream};
  std::array<std::vector<int>, link_names.size()> peers;
  // A host-paced link has a rank's loops too, and so is there even for a rank alone.
  u64 used = geometry.has_frames_apart ? u64{1} << static_cast<u64>(routes.front().link) : 0;
  for (int rank = 0; rank < geometry.ranks; ++rank) {
    const Route& route = routes[static_cast<size_t>(rank)];
    new (&endpoint().peer(rank)) Peer{.route = route};
    if (rank == rank_) continue;
    peers.at(static_cast<size_t>(route.link)).push_back(rank);
    used |= u64{1} << static_cast<u64>(route.link);
  }
  for (size_t level = 1; level < geometry.loops; ++level)
    new (&endpoint().peer(loop_peer(rank_, geometry.ranks, level))) Peer(endpoint().peer(rank_));
  settings.bootstrap.together([&] { allocate(settings.device); });
  for (const u64 theirs : settings.bootstrap.gather(used)) used |= theirs;
  for (const auto& [link, connect] : connectors) {
    const auto index = static_cast<size_t>(link);
    if ((used >> index & 1) == 0) continue;
    if (auto transport = connect({settings, endpoint(), peers.at(index), activity_}))
      transports_.push_back(std::move(transport));
  }
}

void Connections::allocate(int device) {
  const Geometry& geometry = endpoint().geometry;
  if (geometry.has_frames_apart) {
    status_ = std::make_shared<StatusPage>();
  } else {
    // Not from CUDA, which takes its memory away at a reset or at exit, while threads still run.
    const std::shared_ptr<Segment> segment =
        make_shared_segment(status_bytes + geometry.loops * geometry.mailbox_bytes(), device);
    segment->withdraw();
    status_ = {segment, new (segment->data()) StatusPage{}};
    for (size_t level = 0; level < geometry.loops; ++level) {
      Peer& loop = endpoint().peer(loop_peer(rank_, geometry.ranks, level));
      u8* const place = segment->data() + status_bytes + level * geometry.mailbox_bytes();
      loop.in.mailbox = loop.out.mailbox = new (place) Mailbox(Mailbox::empty());
    }
  }
  endpoint().status = status_.get();
}

void Connections::add_history(const HistorySettings& settings, int device) {
  history_.emplace(settings, endpoint().geometry.ranks, device, status_->traffic);
  endpoint().history = history_->history();
  endpoint().keeps_history = settings.budget_bytes > 0;
}

void Connections::depart() {
  if (std::exchange(departed_, true)) return;
  std::ranges::for_each(transports_, &Transport::drain);  // The notice follows the frames.
  const bool aborted = load_relaxed(status_->abort_requested) != 0;
  const Failure notice{aborted ? Failure::Kind::aborted : Failure::Kind::departed, rank_};
  for (Transport* transport : transports())
    transport->depart(status_->notice.is_posted() ? nullptr : &notice);
}

u64 Connections::begin_call() {
  const u64 call = ++activity_->begun_calls;
  activity_->wake();
  return call;
}

std::shared_ptr<GraphCalls> Connections::new_graph() const {
  if (activity_->sleepers.empty()) return nullptr;
  const auto calls = std::make_shared<GraphCalls>();
  calls->activity = activity_;
  return calls;
}

void Connections::collect_steps(u64 clock_offset) {
  // The last transfers are timed only when they are over.
  std::ranges::for_each(transports_, &Transport::flush);
  const u64 end = load_relaxed(status_->recorded_steps);
  const u64 first =
      end - std::min(end - std::exchange(collected_steps_, end), StatusPage::kept_records);
  for (u64 number = first; number < end; ++number) {
    const StepRecord& step = status_->records[number % StatusPage::kept_records];
    timeline_.add({codec::stage_name(step.kind), step.begin_ns + clock_offset,
                   step.end_ns + clock_offset, step.bytes});
  }
}

std::optional<Error> Connections::failure() const {
  if (!status_->notice.is_posted()) return std::nullopt;
  return to_error(status_->notice.failure, rank_);
}

}  // namespace engine
}  // namespace venturi
