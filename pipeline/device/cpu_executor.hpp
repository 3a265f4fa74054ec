// The device-paced links for a rank without a GPU: the calling thread drives the lanes, and runs
// their steps with the CPU codec.
#pragma once

#include <memory>

#include "pipeline/device/fabric.hpp"
#include "pipeline/executor.hpp"

namespace venturi::device {

/// Borrows the fabric.
std::unique_ptr<PolledExecutor> make_cpu_executor(Fabric& fabric);

}  // namespace venturi::device
