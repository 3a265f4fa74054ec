#include "base/error.hpp"
#include "codec/catalog.hpp"
#include "tools/bench/transport.hpp"

namespace venturi::bench {

VenturiTransport::VenturiTransport(const OptionOverrides& options, const Workbench& workbench,
                                   const World& world)
    : rank_(world.rank) {
  venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  if (options.link) config.link = options.link->c_str();
  if (options.codec) config.codec = options.codec->c_str();
  // Host buffers need no GPU, unless the link does.
  const LinkKind link = resolve_options(options).link;
  const bool gpu_free = !traits_of(link).needs_gpu;
  if (!gpu_free) take_own_gpu(world.rank_in_host);
  config.memory = workbench.space() == MemorySpace::host && gpu_free ? "host" : "auto";
  venturiComm_t comm = nullptr;
  support::check_venturi(support::mpi().create(&comm, &config));
  comm_.reset(comm);
  if (world.parts == 1) return;
  support::check_venturi(venturiCommSplit(comm_.get(), world.color(), 0, &comm, nullptr));
  comm_.reset(comm);
}

venturiStats_t VenturiTransport::stats() const {
  venturiStats_t stats = VENTURI_STATS_INITIALIZER;
  support::check_venturi(venturiCommGetStats(comm_.get(), &stats));
  return stats;
}

std::string VenturiTransport::description() const {
  const venturiStats_t now = stats();
  return concat("link ", now.link, ", chunks of ", now.chunkBytes, " B, staging of ",
                now.stagingBytes, " B a rank");
}

void VenturiTransport::run(const support::Call& call, const support::Buffers& buffers) {
  support::call_venturi(call, rank_, buffers, comm_.get());
}

}  // namespace venturi::bench
