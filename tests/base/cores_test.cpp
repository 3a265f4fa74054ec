#include "base/cores.hpp"

#include <sched.h>

#include <sstream>
#include <thread>

#include "tests/harness/harness.hpp"

namespace venturi::test {

TEST_CASE("a cgroup's quota is rounded up to cores", "[base]") {
  const auto cores_in = [](const char* text) {
    std::istringstream limit(text);
    return cores_in_quota(limit);
  };
  CHECK(cores_in("1600000 100000\n") == 16U);
  CHECK(cores_in("50000 100000\n") == 1U);
  for (const char* text : {"max 100000\n", "", "100000", "100000 0"}) CHECK_FALSE(cores_in(text));
}

TEST_CASE("a thread that is bound to one core has one", "[base]") {
  Cores cores{0, 0};
  std::thread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof(one), &one) == 0) cores = count_cores();
  }).join();
  CHECK(cores.own == 1);
  CHECK(cores.of_host == count_cores().of_host);
}

}  // namespace venturi::test
