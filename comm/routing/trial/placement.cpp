#include "comm/routing/trial/placement.hpp"

#include <algorithm>
#include <map>

#include "comm/routing/survey.hpp"
#include "comm/routing/trial/cache.hpp"
#include "pipeline/transport/net/interface.hpp"
#include "pipeline/transport/net/shaping.hpp"

namespace venturi {
namespace {

/// Whether a variable can change the speed of NCCL, MPI or UCX, and stays from run to run.
bool is_setting(const std::string& name) {
  constexpr std::array prefixes = {"NCCL_",         "UCX_",         "FI_",           "OMPI_MCA_btl",
                                   "OMPI_MCA_pml",  "OMPI_MCA_mtl", "OMPI_MCA_coll", "MPIR_CVAR_",
                                   "I_MPI_FABRICS", "MV2_USE_"};
  constexpr std::array passing = {"HOST", "ADDR", "_ID",  "KEY",    "DEBUG",
                                  "_LOG", "DUMP", "_DIR", "VERBOSE"};
  return std::ranges::any_of(prefixes,
                             [&](const char* start) { return name.starts_with(start); }) &&
         std::ranges::none_of(
             passing, [&](const char* part) { return name.find(part) != std::string::npos; });
}

std::string equipment(const Options& options, int device) {
  std::ostringstream text;
  text << VENTURI_RELEASE << ' ' << count_cores().own << ' '
       << (device == no_device ? "" : device_model(device));
  for (const size_t number : {options.chunk_bytes, options.staging_bytes, options.max_sms,
                              options.ucx_threads, options.raw_below_bytes.value_or(1)})
    text << ' ' << number;
  text << ' ' << options.link_gbps << ' ' << options.verify;
  const NcclEnvironment environment;
  for (const auto& [name, value] : environment.all()) {
    if (is_setting(name)) text << '\n' << name << '=' << value;
  }
  const Surroundings surroundings = read_surroundings();
  for (const Interface& interface : data_interfaces(surroundings))
    text << '\n' << interface.name << ' ' << interface.gbps << shaping_of(interface.name);
  std::istringstream named(surroundings.ucx_devices);
  for (std::string name; std::getline(named, name, ',');) text << shaping_of(name);
  for (const std::string& port : list_rdma_ports(surroundings)) text << '\n' << port;
  return text.str();
}

}  // namespace

TrialPlacement::TrialPlacement(Bootstrap& bootstrap, const Options& options, int device,
                               const std::string& stock, const std::string& links,
                               const std::string& details)
    : bootstrap_(bootstrap), log_(options.log) {
  struct Place {
    u64 host;
    DeviceIdentity gpu;
    u64 digest;
  };
  Place own{};
  bootstrap.together([&] {
    own = {host_of(read_surroundings()),
           device == no_device ? DeviceIdentity{} : device_identity(device),
           std::hash<std::string>()(concat(equipment(options, device), stock, links, details))};
  });
  const std::vector<Place> places = bootstrap.gather(own);
  std::string layout;
  std::map<u64, size_t> hosts;  // The first rank of each, like the next.
  std::map<decltype(DeviceIdentity::uuid), size_t> gpus;
  for (size_t rank = 0; const Place& place : places) {
    layout += concat(hosts.try_emplace(place.host, rank).first->second, ' ',
                     gpus.try_emplace(place.gpu.uuid, rank).first->second, ' ', place.digest, '\n');
    ++rank;
  }
  key_ = std::hash<std::string>()(layout);
  subject_ = concat(places.size(), " ranks on ", hosts.size(),
                    hosts.size() == 1 ? " host, " : " hosts, ", links, " beside ", stock);
}

std::optional<Finding> TrialPlacement::recall() const {
  for (const std::optional<Finding>& finding : bootstrap_.gather(recall_finding(key_))) {
    if (!finding) continue;
    keep_finding(key_, *finding);
    return finding;
  }
  return std::nullopt;
}

Finding TrialPlacement::keep(Finding finding) const {
  finding.subject = decltype(finding.subject)(subject_);
  const bool is_on_disk = keep_finding(key_, finding);
  finding = recall().value_or(finding);
  if (!is_on_disk && bootstrap_.rank() == 0) {
    log_line(log_, LogLevel::warn,
             concat("the verdict cannot be kept in '", cache_folder().string(), "', so each run ",
                    "measures anew. To keep it, set XDG_CACHE_HOME, or VENTURI_VERDICT=",
                    to_text(finding.verdict)));
  }
  return finding;
}

}  // namespace venturi
