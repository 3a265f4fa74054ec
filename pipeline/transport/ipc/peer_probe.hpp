// Checks peer access by using it. Behind an IOMMU or a switch with ACS, CUDA can grant it and then
// drop the writes.
#pragma once

#include <span>

#include "base/error.hpp"
#include "pipeline/transport/bootstrap.hpp"

namespace venturi {

struct PeerWritesLost : Error {
  using Error::Error;
};

/// Collective. If `open` throws on any rank, as where containers keep CUDA IPC from working, all
/// throw PeerWritesLost.
void open_peer_memory(Bootstrap& bootstrap, const std::function<void()>& open);

/// Collective. `write` puts a word in a peer's memory, and `read` gets what a peer has put in ours.
/// If one does not arrive, all ranks throw PeerWritesLost.
void probe_peer_writes(Bootstrap& bootstrap, std::span<const int> peers,
                       const std::function<void(int peer, u64 word)>& write,
                       const std::function<u64(int peer)>& read);

}  // namespace venturi
