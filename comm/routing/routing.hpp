// Chooses a communicator's links. It depends only on the profiles, so all ranks choose alike.
#pragma once

#include <vector>

#include "comm/bootstrap/agreement.hpp"
#include "comm/fallback/hand_over.hpp"

namespace venturi {

struct Routing {
  std::optional<Pacing> pacing;  ///< Without, every operation is handed to NCCL.
  LinkKind link{};               ///< For all pairs, or `automatic` where each takes its nearest.
  u32 used_links = 0;            ///< A bit for each LinkKind.
  HandOverPolicy hand_over;
  std::string reason;
  /// Where NCCL can take what we leave: the size below which it is presumed to be as fast.
  size_t small_bytes = 0;
  bool needs_trial = false;  ///< Until it has a verdict, the presumption stands in.

  /// With `never` for all kinds, nothing but deterministic reductions needs a link.
  void follow(const Verdict& verdict);

  [[nodiscard]] bool uses(LinkKind kind) const;

  [[nodiscard]] bool has_nccl() const { return small_bytes > 0 || hand_over.everything; }

  /// If the two have rings.
  [[nodiscard]] LinkKind between(Profiles profiles, size_t rank, size_t peer) const;

  /// Such as "shm" or "p2p+ucx". The text is never freed.
  [[nodiscard]] const char* name() const;

  /// For the log: what was chosen, and why.
  [[nodiscard]] std::string describe() const;
};

/// Whether choose_routing() could take the ucx link, so that the ranks have to try UCX first.
bool may_use_ucx(Profiles profiles);

/// Throws, saying why, if the link that was asked for cannot be had.
Routing choose_routing(Profiles profiles);

/// The ranks to which `rank` has rings, rising: all others, or among many only its neighbours in
/// the plans. Ranks agree in which it is.
std::vector<int> peers_of(const Routing& routing, Profiles profiles, int rank);

bool joins_all_pairs(const Routing& routing, Profiles profiles);

/// Those of peers_of() that it reaches by `link`.
std::vector<int> peers_on(LinkKind link, const Routing& routing, Profiles profiles, int rank);

}  // namespace venturi
