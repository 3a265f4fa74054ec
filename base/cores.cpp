#include "base/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace venturi {

std::optional<u32> cores_in_quota(std::istream& limit) {
  u64 quota = 0;
  u64 period = 0;
  if (!(limit >> quota >> period) || period == 0) return std::nullopt;
  return static_cast<u32>(ceil_div(quota, period));
}

Cores count_cores() {
  const u32 online = std::max(1U, std::thread::hardware_concurrency());
  cpu_set_t bound{};
  const bool is_known = sched_getaffinity(0, sizeof(bound), &bound) == 0;
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  return {.own = is_known ? static_cast<u32>(CPU_COUNT(&bound)) : online,
          .of_host = std::min(online, cores_in_quota(limit).value_or(online))};
}

}  // namespace venturi
