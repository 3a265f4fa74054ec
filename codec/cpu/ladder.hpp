// The ladder code on the CPU. `symbols` is always a column with slack (see planes.hpp).
#pragma once

#include "codec/cpu/lookahead.hpp"
#include "codec/float_layout.hpp"

namespace venturi::codec::cpu {

LadderPlan choose_ladder(const u8* symbols, u32 count);

/// Writes plan.bytes bytes over zeros at `ladder`. Uses `symbols` as its working space.
void write_ladder(const LadderPlan& plan, u8* symbols, u32 count, u8* ladder, Lookahead lookahead);

Fault read_ladder(const u8* payload, const FloatLayout& layout, u8* symbols, Lookahead lookahead);

}  // namespace venturi::codec::cpu
