// `venturi bench --trace`: the stages of one call on all ranks, as a timeline for Perfetto.
#pragma once

#include "tools/bench/transport.hpp"

namespace venturi::bench {

/// Collective. Traces `call`, and has the job's first rank write `file` in Chrome's trace format.
void trace_call(const VenturiTransport& transport, const World& world, const std::string& file,
                const std::function<void()>& call);

}  // namespace venturi::bench
