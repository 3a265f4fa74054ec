#include "comm/fallback/nccl_settings.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "base/error.hpp"
#include "base/parse.hpp"
#include "base/surroundings.hpp"

namespace venturi {
namespace {

size_t number(const NcclEnvironment& nccl, const char* name) {
  constexpr long long most = 1 << 30;
  return static_cast<size_t>(std::clamp(nccl.number(name), 0LL, most));
}

bool names_plugin(const NcclEnvironment& nccl, const char* name) {
  const std::string plugin = normalised(nccl.text(name));
  return !plugin.empty() && plugin != "none";
}

std::optional<GpuDistance> peer_access_level(const NcclEnvironment& nccl) {
  using enum GpuDistance;
  if (number(nccl, "NCCL_P2P_DISABLE") == 1) return std::nullopt;
  const std::string level = nccl.text("NCCL_P2P_LEVEL");
  using Level = std::optional<GpuDistance>;
  const std::map<std::string, Level> named = {
      {"LOC", {}},         {"NVL", nvlink},   {"NVB", nvlink},      {"C2C", nvlink},
      {"PIX", one_switch}, {"PXB", switches}, {"PHB", host_bridge}, {"SYS", system}};
  if (named.contains(level)) return named.at(level);
  if (level.empty() || std::isdigit(static_cast<unsigned char>(level.front())) == 0)
    return switches;
  constexpr std::array<Level, 5> numbered = {{{}, one_switch, switches, host_bridge, system}};
  return numbered.at(std::min(number(nccl, "NCCL_P2P_LEVEL"), numbered.size() - 1));
}

size_t largest_tcp_buffer(const char* name) {
  size_t least = 0;
  size_t usual = 0;
  size_t most = 0;
  std::ifstream(concat("/proc/sys/net/ipv4/", name)) >> least >> usual >> most;
  return std::max(most, 6 * mib);
}

/// NCCL opens more than one on the interfaces of two clouds, which it knows by their vendors.
size_t sockets_per_channel(const NcclEnvironment& nccl) {
  size_t threads = 1;
  size_t each = 1;
  std::error_code absent;
  for (const auto& interface : std::filesystem::directory_iterator("/sys/class/net", absent)) {
    std::string vendor;
    std::ifstream(interface.path() / "device/vendor") >> vendor;
    if (vendor == "0x1d0f") threads = 2, each = 8;
    if (vendor == "0x1ae0") threads = 4;
  }
  constexpr size_t most = 64;
  return std::min(most, std::max(threads, number(nccl, "NCCL_SOCKET_NTHREADS")) *
                            std::max(each, number(nccl, "NCCL_NSOCKS_PERTHREAD")));
}

void check_that_all_can_be_honoured(const NcclEnvironment& nccl) {
  const auto refuse_if = [](bool is_set, const char* name) {
    if (is_set) throw Error(Status::invalid_usage, "only NCCL can honour ", name);
  };
  for (const char* name : {"NCCL_ENV_PLUGIN", "NCCL_PROFILER_PLUGIN"})
    refuse_if(names_plugin(nccl, name), name);
  for (const char* name : {"NCCL_LAUNCH_ORDER_IMPLICIT", "NCCL_CHECK_POINTERS"})
    refuse_if(number(nccl, name) != 0, name);
  // PyTorch's deterministic mode rules out NVLS, whose sums vary from call to call. Ours do not.
  const std::string algorithms = normalised(nccl.text("NCCL_ALGO"));
  refuse_if(!algorithms.empty() && algorithms != "^nvls" && algorithms != "^nvls,nvlstree",
            "NCCL_ALGO");
  const std::string mode = normalised(nccl.text("NCCL_CHECK_MODE"));
  refuse_if(!mode.empty() && mode != "default", "NCCL_CHECK_MODE");
  refuse_if((number(nccl, "NCCL_CTA_POLICY") & 2) != 0 ||
                normalised(nccl.text("NCCL_CTA_POLICY")).find("zero") != std::string::npos,
            "NCCL_CTA_POLICY");
}

}  // namespace

NcclSettings read_nccl_settings() {
  const NcclEnvironment nccl;
  check_that_all_can_be_honoured(nccl);
  const std::string network = normalised(nccl.text("NCCL_NET"));
  NcclSettings settings{.peer_access_within = peer_access_level(nccl),
                        .has_shared_memory = number(nccl, "NCCL_SHM_DISABLE") != 1,
                        .names_network = (!network.empty() && network != "socket") ||
                                         names_plugin(nccl, "NCCL_NET_PLUGIN") ||
                                         nccl.text("NCCL_SOCKET_FAMILY") == "AF_INET6"};
  for (const char* name : {"NCCL_MAX_CTAS", "NCCL_MAX_NCHANNELS", "NCCL_MAX_NRINGS"})
    settings.limit_blocks(number(nccl, name));
  settings.send_channels = std::max<size_t>(2, number(nccl, "NCCL_NCHANNELS_PER_NET_PEER"));
  settings.collective_channels =
      std::max({size_t{4}, number(nccl, "NCCL_MIN_CTAS"), number(nccl, "NCCL_MIN_NCHANNELS"),
                number(nccl, "NCCL_MIN_NRINGS")});
  settings.send_step_bytes = std::max(
      {256 * kib, number(nccl, "NCCL_P2P_NET_CHUNKSIZE"), number(nccl, "NCCL_P2P_PCI_CHUNKSIZE")});
  settings.collective_step_bytes = std::max(4 * mib, number(nccl, "NCCL_BUFFSIZE")) / nccl_steps;
  settings.socket_bytes =
      sockets_per_channel(nccl) * (largest_tcp_buffer("tcp_wmem") + largest_tcp_buffer("tcp_rmem"));
  return settings;
}

}  // namespace venturi
