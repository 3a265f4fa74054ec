// What a lane hands to its engine.
#pragma once

#include "codec/job.hpp"
#include "pipeline/engine/mailbox.hpp"

namespace venturi::engine {

/// A codec job whose frame goes to several slots. `work.frame` is not used.
struct alignas(16) Step {
  /// With a base, an input comes before the lists of digests.
  static constexpr size_t most_ports = most_operands + 1;

  codec::Work work;
  u32 operand_count;
  u32 frame_count;    ///< The frames that get what is encoded,
  u32 forward_count;  ///< or else that get a copy of the one operand.
  u32 payload_alignment;
  codec::Operand operands[most_ports];
  u8* frames[most_ports];

  alignas(16) u64 factors[most_ports];  ///< Rarely needed, so teams copy only what comes before.

  HistoryNote note;  ///< For the headers.

  // What the engine reports.
  u64 frame_bytes;
  u64 delta_bytes;  ///< Of the raw ones, if it has frames.
  u64 begin_ns;
  codec::Fault fault;

  /// Then it has nothing to decode.
  [[nodiscard]] VENTURI_SHARED bool only_forwards() const {
    return forward_count > 0 && work.output == nullptr;
  }
};

}  // namespace venturi::engine
