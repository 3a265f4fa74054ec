#include <venturi_mpi.h>

#include "base/error.hpp"
#include "codec/catalog.hpp"
#include "tools/bench/transport.hpp"

namespace venturi::bench {

VenturiTransport::VenturiTransport(const OptionOverrides& options, Workbench& workbench)
    : workbench_(workbench) {
  venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  if (options.link) config.link = options.link->c_str();
  if (options.codec) config.codec = options.codec->c_str();
  // Host buffers need no GPU, unless the link does.
  const LinkKind link = resolve_options(options).link;
  const bool gpu_free = link != LinkKind::nccl && link != LinkKind::p2p;
  config.memory = workbench.space() == MemorySpace::host && gpu_free ? "host" : "auto";
  venturiComm_t comm = nullptr;
  check(venturiCommInitMpi(&comm, MPI_COMM_WORLD, &config));
  comm_.reset(comm);
}

void VenturiTransport::check(venturiResult_t result) const {
  if (result != venturiSuccess) {
    throw Error(static_cast<Status>(result), venturiGetLastError(comm_.get()));
  }
}

venturiStats_t VenturiTransport::stats() const {
  venturiStats_t stats = VENTURI_STATS_INITIALIZER;
  check(venturiCommGetStats(comm_.get(), &stats));
  return stats;
}

std::string VenturiTransport::description() const {
  const venturiStats_t now = stats();
  return concat("link ", now.link, ", chunks of ", now.chunkBytes, " B, staging of ",
                now.stagingBytes, " B a rank");
}

void VenturiTransport::run(const Exchange& exchange) {
  const auto type = static_cast<venturiDataType_t>(exchange.type);
  CUstream_st* stream = workbench_.stream();
  check(venturiGroupStart());
  if (exchange.reduction) {
    check(venturiAllReduce(exchange.input, exchange.output, exchange.count, type,
                           static_cast<venturiRedOp_t>(*exchange.reduction), comm_.get(), stream));
  }
  if (exchange.to != nobody) {
    check(venturiSend(exchange.input, exchange.count, type, exchange.to, comm_.get(), stream));
  }
  if (exchange.from != nobody) {
    check(venturiRecv(exchange.output, exchange.count, type, exchange.from, comm_.get(), stream));
  }
  check(venturiGroupEnd());
}

}  // namespace venturi::bench
