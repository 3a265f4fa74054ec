// The CPU codec against a base.
#pragma once

#include "codec/job.hpp"

namespace venturi::codec::cpu {

/// What bytes add to the digest of a base in which they start at tile `first_tile`.
u64 digest_of(std::span<const u8> bytes, u64 first_tile = 0);

/// What run() does for a job that has a BaseUse. A wrong base leaves the output as it is.
size_t run_with_base(const Job& job);

}  // namespace venturi::codec::cpu
