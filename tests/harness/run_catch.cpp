#define CATCH_CONFIG_RUNNER
#include <fstream>
#include <iostream>

#include "base/device.hpp"
#include "base/options.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

size_t available_gib() {
  std::ifstream memory("/proc/meminfo");
  for (std::string word; memory >> word;) {
    size_t kibibytes = 0;
    if (word == "MemAvailable:" && memory >> kibibytes) return kibibytes / mib;
  }
  return 0;
}

std::string reason_to_skip() {
  if (memory_under_test() == MemorySpace::device) return find_devices().why_none;
  const std::string needed = variable("TEST_NEEDS_GIB");
  if (!needed.empty() && available_gib() < std::stoul(needed)) return "too little free memory";
  return {};
}

}  // namespace

MemorySpace memory_under_test(int rank) {
  const std::string memory = variable("TEST_MEMORY");
  const bool device = memory == "device" || (memory == "mixed" && rank % 2 == 0);
  return device ? MemorySpace::device : MemorySpace::host;
}

int run_catch(int argc, char** argv) {
  constexpr int skipped = 77;
  if (const std::string reason = reason_to_skip(); !reason.empty()) {
    std::cout << "Skipped: " << reason << '\n';
    return skipped;
  }
  // Catch2 returns the number of failures, which could be taken for a skip.
  return Catch::Session().run(argc, argv) == 0 ? 0 : 1;
}

}  // namespace venturi::test
