// What the environment and NCCL's configuration files say about this process's place.
#pragma once

#include <istream>
#include <map>
#include <string>

#include "base/portable.hpp"

namespace venturi {

using Variables = std::map<std::string, std::string>;

/// Adds those of a file such as nccl.conf that `variables` lacks. As in NCCL, spaces and quotes are
/// part of a name or a value.
void add_variables(std::istream& file, Variables& variables);

/// The environment, and below it the user's nccl.conf and the system's.
class NcclEnvironment {
 public:
  NcclEnvironment();

  [[nodiscard]] const Variables& all() const { return variables_; }

  /// Empty if it is not set.
  [[nodiscard]] std::string text(const char* name) const;

  /// As NCCL reads one: in any base, and up to the first other letter. 0 if it is not set.
  [[nodiscard]] long long number(const char* name) const;

 private:
  Variables variables_;
};

/// Each is empty if it is not set.
struct Surroundings {
  std::string host_id;            ///< VENTURI_HOSTID
  std::string nccl_host_id;       ///< NCCL_HOSTID
  std::string socket_interfaces;  ///< NCCL_SOCKET_IFNAME
  std::string socket_family;      ///< NCCL_SOCKET_FAMILY
  std::string root_address;       ///< NCCL_COMM_ID
  std::string rdma_devices;       ///< NCCL_IB_HCA
  bool rdma_disabled = false;     ///< By NCCL_IB_DISABLE or NCCL_NET
  std::string ucx_devices;        ///< UCX_NET_DEVICES
  std::string ucx_transports;     ///< UCX_TLS
  bool sets_ucx_segments = false;
  std::string nccl_library;  ///< VENTURI_NCCL_LIBRARY
};

Surroundings read_surroundings();

/// Equal for processes of a machine that see each other.
u64 process_namespace();

}  // namespace venturi
