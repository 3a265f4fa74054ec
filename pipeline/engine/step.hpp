// What a lane hands to its engine.
#pragma once

#include "codec/job.hpp"
#include "pipeline/engine/mailbox.hpp"

namespace venturi::engine {

/// A codec job whose frame goes to several slots. `work.frame` is not used.
struct alignas(16) Step {
  codec::Work work;
  u32 operand_count;
  u32 frame_count;    ///< The frames that get what is encoded,
  u32 forward_count;  ///< or else that get a copy of the one operand.
  u32 payload_alignment;
  codec::Operand operands[max_ranks];
  u8* frames[max_ranks];

  alignas(16) u64 factors[max_ranks];  ///< Rarely needed, so teams copy only what comes before.

  // What the engine reports.
  u64 frame_bytes;
  u64 begin_ns;
  codec::Fault fault;
};

}  // namespace venturi::engine
