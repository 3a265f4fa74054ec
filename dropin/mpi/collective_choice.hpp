// How the ranks agree on whether one collective is compressed.
#pragma once

#include "dropin/figures.hpp"
#include "dropin/mpi/collective_call.hpp"

namespace venturi::dropin {

struct CollectiveChoice {
  Outcome outcome;

  // If it is compressed.
  MpiWrapper* wrapper = nullptr;  ///< It has a communicator.
  ElementType type{};
  int device = no_device;  ///< That of this rank's buffers.
};

/// Collective, for a valid call of so many `bytes`. All ranks compress it, or none. The `wrapper`
/// is null unless it is known.
CollectiveChoice choose_for(const PlacedCall& call, u64 bytes, MpiWrapper* wrapper);

}  // namespace venturi::dropin
