// Where a device sits in its machine, by what Linux tells.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace venturi {

/// All is empty or 0 where the system does not say.
struct PciPlace {
  std::vector<std::string> path;  ///< From its host bridge down to the device.
  int node = 0;                   ///< Of memory.
  int socket = 0;

  /// What lies below one port of the processor shares that.
  [[nodiscard]] std::string root_port() const { return path.size() > 1 ? path[1] : ""; }

  /// Greater for a device that is nearer.
  [[nodiscard]] size_t nearness_to(const PciPlace& other) const;
};

/// `device` is a link below `root`, such as "class/infiniband/mlx5_0/device".
PciPlace pci_place_at(const std::filesystem::path& device,
                      const std::filesystem::path& root = "/sys");

/// By an id such as "0000:3B:00.0".
PciPlace pci_place_of(const std::string& bus_id, const std::filesystem::path& root = "/sys");

}  // namespace venturi
