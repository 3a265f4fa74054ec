// The p2p and shm links. A rank's outbox is the peer's inbox itself, in the peer's device memory or
// in shared host memory, so nothing has to move the frames.
#include "pipeline/transport/transport.hpp"

#include <algorithm>
#include <optional>

#include "base/surroundings.hpp"
#include "pipeline/engine/resident/executor.hpp"
#include "pipeline/transport/ipc/file_passing.hpp"
#include "pipeline/transport/ipc/peer_probe.hpp"
#include "pipeline/transport/ipc/segment.hpp"

namespace venturi {
namespace {

using engine::Mailbox;

/// Where a rank's inboxes are, as it tells the others.
struct Directory {
  SegmentHandle segment;
  u64 processes;                                  ///< Equal for ranks that see each other's.
  std::array<u16, engine::max_neighbours> peers;  ///< In the order of their inboxes.
};

class IpcTransport final : public Transport {
 public:
  IpcTransport(const TransportContext& context, bool on_device)
      : Transport(context), on_device_(on_device) {
    Bootstrap& bootstrap = context.settings.bootstrap;
    const int device = context.settings.device;
    Directory own{};
    bootstrap.together([&] {
      if (!peers_.empty()) own = make_inboxes(device);
    });
    const std::vector<Directory> directories = bootstrap.gather(own);
    const std::map<int, Descriptor> files =
        on_device ? std::map<int, Descriptor>() : swap_files(bootstrap, directories);
    const auto attach_all = [&] {
      for (const int peer : peers_) {
        const auto file = files.find(peer);
        attach(peer, directories[static_cast<size_t>(peer)],
               file == files.end() ? nullptr : &file->second, device);
      }
    };
    if (on_device) {
      open_peer_memory(bootstrap, attach_all);
    } else {
      bootstrap.together(attach_all);
    }
    if (inboxes_) inboxes_->withdraw();
  }

  // A peer may have freed its device memory.
  void depart(const engine::Failure* notice) override {
    if (!on_device_) Transport::depart(notice);
  }

 private:
  Directory make_inboxes(int device) {
    const size_t each = endpoint_.geometry.mailbox_bytes();
    inboxes_ = on_device_ ? make_device_segment(peers_.size() * each)
                          : make_shared_segment(peers_.size() * each, device);
    Directory own{inboxes_->handle(), process_namespace()};
    const Mailbox empty = Mailbox::empty();
    for (size_t i = 0; i < peers_.size(); ++i) {
      own.peers.at(i) = static_cast<u16>(peers_[i]);
      inboxes_->write(i * each, &empty, sizeof(empty));
      endpoint_.peer(peers_[i]).in.mailbox =
          reinterpret_cast<Mailbox*>(inboxes_->data() + i * each);
    }
    return own;
  }

  /// Collective. Returns the segments of the peers whose processes this one cannot see.
  std::map<int, Descriptor> swap_files(Bootstrap& bootstrap,
                                       std::span<const Directory> directories) const {
    const auto of = [&](int rank) -> const Directory& {
      return directories[static_cast<size_t>(rank)];
    };
    const Directory& own = of(bootstrap.rank());
    std::vector<int> strangers = peers_;
    std::erase_if(strangers, [&](int peer) { return of(peer).processes == own.processes; });
    std::map<int, Descriptor> files;
    if (std::ranges::count(bootstrap.gather(u8{!strangers.empty()}), 1) == 0) return files;
    std::optional<FileReceiver> receiver;
    bootstrap.together([&] {
      if (!strangers.empty()) receiver.emplace();
    });
    const std::vector<u64> names = bootstrap.gather(receiver ? receiver->name() : 0);
    bootstrap.together([&] {
      for (const int peer : strangers)
        send_file(names[static_cast<size_t>(peer)], bootstrap.rank(), own.segment.descriptor);
    });
    bootstrap.together([&] {
      if (receiver) files = receiver->take_all();
    });
    return files;
  }

  void attach(int peer, const Directory& theirs, const Descriptor* file, int device) {
    const size_t each = endpoint_.geometry.mailbox_bytes();
    const size_t offset =
        each * static_cast<size_t>(std::ranges::find(theirs.peers, endpoint_.geometry.rank) -
                                   theirs.peers.begin());
    outboxes_.push_back(on_device_
                            ? attach_device_segment(theirs.segment, offset)
                            : attach_shared_segment(theirs.segment, file, offset, each, device));
    endpoint_.peer(peer).out.mailbox = reinterpret_cast<Mailbox*>(outboxes_.back().get());
  }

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
