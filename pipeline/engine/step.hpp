// What a lane hands to its engine.
#pragma once

#include "codec/job.hpp"
#include "pipeline/engine/mailbox.hpp"

namespace venturi::engine {

/// A codec job whose frame goes to several slots. `work.frame` is not used. A `List` has room for
/// every rank.
template <template <class> class List>
struct alignas(16) BasicStep {
  codec::Work work;
  u32 operand_count;
  u32 frame_count;    ///< The frames that get what is encoded,
  u32 forward_count;  ///< or else that get a copy of the one operand.
  u32 payload_alignment;
  List<codec::Operand> operands;
  List<u8*> frames;

  alignas(16) List<u64> factors;  ///< Rarely needed, so teams copy only what comes before.

  HistoryNote note;  ///< For the headers.

  // What the engine reports.
  u64 frame_bytes;
  u64 delta_bytes;  ///< Of the raw ones, if it has frames.
  u64 begin_ns;
  codec::Fault fault;
};

template <class T>
using FixedList = T[max_ranks];

/// The resident kernel's.
using Step = BasicStep<FixedList>;

}  // namespace venturi::engine
