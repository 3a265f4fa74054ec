#include "pipeline/transport/ipc/peer_probe.hpp"

namespace venturi {

void open_peer_memory(Bootstrap& bootstrap, const std::function<void()>& open) {
  try {
    bootstrap.together(open);
  } catch (const Error& error) {
    if (error.status() != Status::cuda_error) throw;
    throw PeerWritesLost(error.status(), "a peer's GPU memory cannot be opened: ", error.what());
  }
}

void probe_peer_writes(Bootstrap& bootstrap, std::span<const int> peers,
                       const std::function<void(int peer, u64 word)>& write,
                       const std::function<u64(int peer)>& read) {
  constexpr int none = -1;
  const auto word_of = [](int rank) { return 0x50524F4245'000000 + static_cast<u64>(rank); };
  bootstrap.together([&] {
    for (const int peer : peers) write(peer, word_of(bootstrap.rank()));
  });
  int unheard = none;
  bootstrap.together([&] {
    for (const int peer : peers) {
      if (read(peer) != word_of(peer)) unheard = peer;
    }
  });
  const std::vector<int> all = bootstrap.gather(unheard);
  for (size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank] == none) continue;
    throw PeerWritesLost(Status::system_error, "what rank ", all[rank], "'s GPU writes to rank ",
                         rank, "'s does not arrive; an IOMMU or ACS may be dropping it");
  }
}

}  // namespace venturi
