// The CPU codec against a base.
#pragma once

#include "codec/job.hpp"

namespace venturi::codec::cpu {

/// What bytes add to the digest of a base in which they start at tile `first_tile`.
u64 digest_of(std::span<const u8> bytes, u64 first_tile = 0);

/// Makes a frame that names the work's base, and returns its size.
size_t encode_delta(const Work& work, const u8* input);

/// A wrong base throws, and leaves the output as it is.
void decode_delta(const Work& work, const Operand& frame);

/// What run() does for a job that has a BaseUse.
size_t run_delta_step(const Job& job);

}  // namespace venturi::codec::cpu
