// How a communicator comes to be.
#include <unistd.h>

#include <fstream>

#include "codec/gpu/codec.hpp"
#include "comm/agreement.hpp"
#include "comm/communicator.hpp"

namespace venturi {
namespace {

/// Rises with every change to what ranks say to each other.
constexpr u32 protocol_version = 1;

/// The CPU codec holds up the link for as long as a chunk takes, so its chunks are the smaller.
size_t default_chunk_bytes(LinkKind link) { return link == LinkKind::mpi ? mib : 4 * mib; }

/// The one record whose layout every release shares.
void check_same_versions(Bootstrap& bootstrap) {
  struct Versions {
    u32 protocol;
    u32 format;
  };
  const std::vector<Versions> all =
      bootstrap.gather(Versions{protocol_version, codec::format_version});
  for (size_t rank = 1; rank < all.size(); ++rank) {
    if (all[rank].protocol == all[0].protocol && all[rank].format == all[0].format) continue;
    throw Error(Status::invalid_usage, "the ranks run different releases: rank 0 has protocol ",
                "version ", all[0].protocol, " and format version ", all[0].format, ", and rank ",
                rank, " has ", all[rank].protocol, " and ", all[rank].format);
  }
}

u64 nccl_seat(int device) {
  std::string host = read_surroundings().nccl_host_id;
  if (host.empty()) {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), host);
    host += name.data();
  }
  return std::hash<std::string>()(host + device_identity(device));
}

DeviceSearch choose_device(const Options& options, const Origin& origin) {
  if (options.memory == MemoryUse::host) return {.why_none = "its memory option is 'host'"};
  DeviceSearch search = find_devices();
  if (origin.device) search.current = *origin.device;
  return search;
}

Profile describe_rank(const Options& options, const Origin& origin, const DeviceSearch& gpu) {
  Profile profile{.options = options, .has_mpi = origin.make_mpi_link != nullptr};
  if (gpu.current == no_device) {
    profile.why_no_nccl = FixedText<200>(gpu.why_none);
  } else if (options.link != LinkKind::mpi) {
    profile.why_no_nccl = FixedText<200>(why_no_nccl());
    profile.nccl_seat = nccl_seat(gpu.current);
  }
  return profile;
}

}  // namespace

Communicator::Communicator(const MakeOrigin& make_origin,
                           const std::function<Options()>& read_options) {
  // A rank with bad options still meets the others, or they would wait for it.
  std::exception_ptr bad_options;
  try {
    options_ = read_options();
  } catch (const Error&) {
    bad_options = std::current_exception();
  }
  Origin origin = make_origin(options_.timeout_seconds);
  Bootstrap& bootstrap = *origin.bootstrap;
  geometry_ = {.rank = bootstrap.rank(), .ranks = bootstrap.ranks()};
  if (rank() == 0) warn_of_unknown_variables(options_.log);

  const DeviceSearch gpu = choose_device(options_, origin);
  device_ = gpu.current;
  std::optional<DeviceScope> scope;
  Profile profile;
  check_same_versions(bootstrap);
  bootstrap.together([&] {
    if (bad_options) std::rethrow_exception(bad_options);
    scope.emplace(device_);
    profile = describe_rank(options_, origin, gpu);
  });
  const std::vector<Profile> profiles = bootstrap.gather(profile);
  check_same_options(profiles);
  const LinkChoice choice = choose_link(profiles);
  link_ = choice.link;
  connect(origin);
  if (rank() == 0) {
    log_line(options_.log, LogLevel::info,
             concat(ranks(), " ranks on the ", name_of(link_), " link, because ", choice.reason,
                    "; chunks of ", chunk_bytes(), " bytes, staging of ", staging_bytes_));
  }
}

void Communicator::connect(Origin& origin) {
  Bootstrap& bootstrap = *origin.bootstrap;
  const bool over_nccl = link_ == LinkKind::nccl;
  if (over_nccl && static_cast<size_t>(ranks()) > codec::gpu::max_operands) {
    nccl_ = make_nccl_communicator(bootstrap);
    return;
  }
  const size_t chunk =
      options_.chunk_bytes != 0 ? options_.chunk_bytes : default_chunk_bytes(link_);
  geometry_ = fit_geometry(rank(), ranks(), chunk, options_.staging_bytes);
  std::unique_ptr<Link> link;
  MemorySpace space = device_ == no_device ? MemorySpace::host : MemorySpace::pinned;
  if (over_nccl) {
    const double timeout = options_.timeout_seconds;
    nccl_ = make_nccl_communicator(bootstrap);
    link = make_round_link(bootstrap, nccl_->make_transport(bootstrap, timeout), timeout);
    space = MemorySpace::device;
  } else {
    link = origin.make_mpi_link();
  }
  bootstrap.together([&] {
    executor_ =
        std::make_unique<HostExecutor>(geometry_, space, options_, std::move(link), traffic_);
  });
  staging_bytes_ = executor_->staging_bytes();
}

}  // namespace venturi
