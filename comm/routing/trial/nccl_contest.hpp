// What a trial asks of NCCL. Each contest borrows its communicator.
#pragma once

#include "comm/routing/trial/trial.hpp"
#include "pipeline/transport/nccl/nccl.hpp"

namespace venturi {

Contest contest_with(NcclRunner& nccl);

/// For the drop-in, which also gives NCCL an empty message in place of each that it takes.
Contest contest_beside(NcclBootstrap& nccl);

}  // namespace venturi
