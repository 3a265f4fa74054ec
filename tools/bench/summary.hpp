// The sentences below the table of a communication benchmark.
#pragma once

#include "tools/bench/report.hpp"

namespace venturi::bench {

void summarise(const Row& last);

}  // namespace venturi::bench
