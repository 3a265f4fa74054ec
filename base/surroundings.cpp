#include "base/surroundings.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "base/options.hpp"
#include "base/parse.hpp"

namespace venturi {
namespace {

void add_assignment(const std::string& line, Variables& variables) {
  if (const size_t equals = line.find('='); equals != std::string::npos)
    variables.emplace(line.substr(0, equals), line.substr(equals + 1));
}

}  // namespace

void add_variables(std::istream& file, Variables& variables) {
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (!line.starts_with('#')) add_assignment(line, variables);
  }
}

NcclEnvironment::NcclEnvironment() {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry)
    add_assignment(*entry, variables_);
  std::string users = text("NCCL_CONF_FILE");
  if (users.empty() && variables_.contains("HOME")) users = text("HOME") + "/.nccl.conf";
  for (const std::string& path : {users, std::string("/etc/nccl.conf")}) {
    std::ifstream file(path);
    add_variables(file, variables_);
  }
}

std::string NcclEnvironment::text(const char* name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? "" : found->second;
}

long long NcclEnvironment::number(const char* name) const {
  const std::string digits = text(name);
  errno = 0;
  const long long value = std::strtoll(digits.c_str(), nullptr, 0);
  return errno == 0 ? value : 0;
}

u64 process_namespace() {
  struct stat status{};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

Surroundings read_surroundings() {
  const NcclEnvironment nccl;
  return {.host_id = variable("VENTURI_HOSTID"),
          .nccl_host_id = nccl.text("NCCL_HOSTID"),
          .socket_interfaces = nccl.text("NCCL_SOCKET_IFNAME"),
          .socket_family = nccl.text("NCCL_SOCKET_FAMILY"),
          .root_address = nccl.text("NCCL_COMM_ID"),
          .rdma_devices = nccl.text("NCCL_IB_HCA"),
          .rdma_disabled =
              nccl.number("NCCL_IB_DISABLE") != 0 || normalised(nccl.text("NCCL_NET")) == "socket",
          .ucx_devices = variable("UCX_NET_DEVICES"),
          .ucx_transports = variable("UCX_TLS"),
          .sets_ucx_segments =
              !(variable("UCX_TCP_TX_SEG_SIZE") + variable("UCX_TCP_RX_SEG_SIZE")).empty(),
          .nccl_library = variable("VENTURI_NCCL_LIBRARY")};
}

}  // namespace venturi
