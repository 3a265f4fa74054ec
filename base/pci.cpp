#include "base/pci.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>

#include "base/error.hpp"

namespace venturi {
namespace {

int first_number_in(const std::filesystem::path& file) {
  int number = 0;
  std::ifstream(file) >> number;
  return std::max(number, 0);
}

}  // namespace

size_t PciPlace::nearness_to(const PciPlace& other) const {
  const auto shared =
      static_cast<size_t>(std::ranges::mismatch(path, other.path).in1 - path.begin());
  return shared + (node == other.node ? 1 : 0) + (socket == other.socket ? 1 : 0);
}

PciPlace pci_place_at(const std::filesystem::path& device, const std::filesystem::path& root) {
  PciPlace place;
  std::error_code unknown;
  const std::filesystem::path real = std::filesystem::canonical(root / device, unknown);
  for (const std::string name :
       real.lexically_relative(std::filesystem::canonical(root, unknown))) {
    if (!place.path.empty() || name.starts_with("pci")) place.path.push_back(name);
  }
  if (place.path.empty()) return place;
  place.node = first_number_in(real / "numa_node");
  const std::filesystem::path system = root / "devices/system";
  const int core = first_number_in(system / concat("node/node", place.node, "/cpulist"));
  place.socket = first_number_in(system / concat("cpu/cpu", core, "/topology/physical_package_id"));
  return place;
}

PciPlace pci_place_of(const std::string& bus_id, const std::filesystem::path& root) {
  std::string name = "bus/pci/devices/";
  for (const char letter : bus_id)
    name += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return pci_place_at(name, root);
}

}  // namespace venturi
