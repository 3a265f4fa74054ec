// Makes one rank's part of a call with Venturi or NCCL. Each throws if the library refuses.
#pragma once

#include <venturi.h>

#include <memory>

#include "pipeline/transport/bootstrap.hpp"
#include "tools/support/call.hpp"

namespace venturi::support {

void check_venturi(venturiResult_t result);

void call_venturi(const Call& call, int rank, const Buffers& buffers, venturiComm_t comm);

/// Collective. These two need a build with NCCL.
std::shared_ptr<ncclComm> make_stock_nccl(Bootstrap& ranks);
void call_nccl(const Call& call, int rank, const Buffers& buffers, ncclComm* comm);

}  // namespace venturi::support
