// Chooses a communicator's links. It depends only on the profiles, so all ranks choose alike.
#pragma once

#include <vector>

#include "comm/bootstrap/agreement.hpp"
#include "comm/fallback/hand_over.hpp"

namespace venturi {

struct Routing {
  std::optional<Pacing> pacing;  ///< Without, every operation is handed to NCCL.
  /// By the two ranks, on device-paced links. Otherwise it has the one link, for all.
  std::vector<std::vector<LinkKind>> links;
  HandOverPolicy hand_over;
  std::string reason;
  /// Where NCCL can take what we leave: the size below which it is presumed to be as fast.
  size_t small_bytes = 0;
  bool needs_trial = false;  ///< Until it has a verdict, the presumption stands in.

  /// With `never` for all kinds, nothing but deterministic reductions needs a link.
  void follow(const Verdict& verdict);

  [[nodiscard]] bool uses(LinkKind link) const;

  [[nodiscard]] LinkKind between(size_t rank, size_t peer) const {
    return pacing == Pacing::device ? links[rank][peer] : links[0][0];
  }

  /// Such as "shm" or "p2p+ucx". The text is never freed.
  [[nodiscard]] const char* name() const;

  /// For the log: what was chosen, and why.
  [[nodiscard]] std::string describe() const;
};

/// Whether choose_routing() could take the ucx link, so that the ranks have to try UCX first.
bool may_use_ucx(Profiles profiles);

/// Throws, saying why, if the link that was asked for cannot be had.
Routing choose_routing(Profiles profiles);

}  // namespace venturi
