// The p2p and shm links. A rank's outbox is the peer's inbox itself, in the peer's device memory or
// in shared host memory, so nothing has to move the frames.
#include "pipeline/transport/transport.hpp"

#include <algorithm>

#include "pipeline/engine/resident/executor.hpp"
#include "pipeline/transport/ipc/peer_probe.hpp"
#include "pipeline/transport/ipc/segment.hpp"

namespace venturi {
namespace {

using engine::Mailbox;

/// Where a rank's inboxes are, as it tells the others.
struct Directory {
  SegmentHandle segment;
  u8 position[engine::max_ranks];  ///< Of each peer's inbox in it.
};

class IpcTransport final : public Transport {
 public:
  IpcTransport(const TransportContext& context, bool on_device)
      : Transport(context), on_device_(on_device) {
    Bootstrap& bootstrap = context.settings.bootstrap;
    const int device = context.settings.device;
    const size_t each = endpoint_.geometry.mailbox_bytes();
    Directory own{};
    bootstrap.together([&] {
      if (peers_.empty()) return;
      inboxes_ = on_device ? make_device_segment(peers_.size() * each)
                           : make_shared_segment(peers_.size() * each, device);
      own.segment = inboxes_->handle();
      const Mailbox empty = Mailbox::empty();
      for (size_t i = 0; i < peers_.size(); ++i) {
        own.position[peers_[i]] = static_cast<u8>(i);
        inboxes_->write(i * each, &empty, sizeof(empty));
        endpoint_.peer(peers_[i]).in.mailbox =
            reinterpret_cast<Mailbox*>(inboxes_->data() + i * each);
      }
    });
    const std::vector<Directory> directories = bootstrap.gather(own);
    bootstrap.together([&] {
      for (const int peer : peers_) {
        const Directory& theirs = directories[static_cast<size_t>(peer)];
        const size_t offset = theirs.position[bootstrap.rank()] * each;
        outboxes_.push_back(on_device
                                ? attach_device_segment(theirs.segment, offset)
                                : attach_shared_segment(theirs.segment, offset, each, device));
        endpoint_.peer(peer).out.mailbox = reinterpret_cast<Mailbox*>(outboxes_.back().get());
      }
    });
    if (inboxes_) inboxes_->withdraw();
  }

  // A peer may have freed its device memory.
  void depart(const engine::Failure* notice) override {
    if (!on_device_) Transport::depart(notice);
  }

 private:
  bool on_device_;
  std::unique_ptr<Segment> inboxes_;
  std::vector<std::shared_ptr<u8>> outboxes_;
};

}  // namespace

std::unique_ptr<Transport> connect_p2p(const TransportContext& context) {
  auto transport = std::make_unique<IpcTransport>(context, true);
  engine::Endpoint& endpoint = context.endpoint;
  probe_peer_writes(
      context.settings.bootstrap, context.peers,
      [&](int peer, u64 word) {
        engine::store_by_kernel(&endpoint.peer(peer).out.mailbox->probe, word);
      },
      [&](int peer) { return engine::load_from_device(&endpoint.peer(peer).in.mailbox->probe); });
  return transport;
}

std::unique_ptr<Transport> connect_shm(const TransportContext& context) {
  // A GPU moves whole cache lines over PCIe faster, and skips the gaps. A network would send them.
  engine::Endpoint& endpoint = context.endpoint;
  const auto is_near = [&](int rank) {
    return rank == endpoint.geometry.rank || traits_of(endpoint.peer(rank).route.link).within_host;
  };
  if (!context.peers.empty() &&
      std::ranges::all_of(std::views::iota(0, endpoint.geometry.ranks), is_near))
    endpoint.payload_alignment = Geometry::slot_header_bytes;
  return std::make_unique<IpcTransport>(context, false);
}

}  // namespace venturi
