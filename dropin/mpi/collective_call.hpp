// The arguments of one of MPI's collectives, and what they mean on this rank.
#pragma once

#include "base/element_type.hpp"
#include "dropin/mpi/buffers.hpp"
#include "pipeline/plan/operation.hpp"

namespace venturi::dropin {

struct MpiWrapper;

struct MpiCall {
  OperationKind kind;
  MPI_Comm comm;
  /// Their `blocks` are still to be set. A broadcast has only `receive`, and a reduce-scatter gives
  /// both the same count or parts.
  MpiBuffer send;
  MpiBuffer receive;
  MPI_Op op = MPI_OP_NULL;
  int root = 0;
};

/// A call whose buffers have their `blocks`, so that nothing is read that MPI ignores on this rank.
struct PlacedCall : MpiCall {
  /// The `wrapper` is null unless it is known.
  PlacedCall(const MpiCall& call, const MpiWrapper* wrapper);

  /// Otherwise MPI has an error for it, or this rank has no part in it.
  [[nodiscard]] bool is_valid() const;

  /// The buffer with the most blocks, whose bytes are the call's.
  [[nodiscard]] const MpiBuffer& main_buffer() const;

  /// Empty if this rank cannot serve the call.
  [[nodiscard]] std::optional<ElementType> served_type() const;

  /// Whether only the two ends of a block are told its size.
  [[nodiscard]] bool has_sizes_by_pair() const { return has_parts && is_point_to_point(kind); }

  bool has_parts;  ///< On any rank.
  bool between_groups = false;
  bool is_root = false;
  int rank = 0;
  int ranks = 0;  ///< Between groups, those of the other.

 private:
  void set_blocks();
  [[nodiscard]] bool has_odd_buffers() const;
};

/// A block of data between this rank and `peer`, which may be itself.
struct PeerBlock {
  bool is_sent;
  int peer;
  MpiBuffer buffer;
};

/// Those of a gather, a scatter or an all-to-all, but for any that are empty or stay in place.
std::vector<PeerBlock> peer_blocks_of(const PlacedCall& call);

}  // namespace venturi::dropin
