#include "tools/info/links.hpp"

#include "tests/comm/cluster.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

std::string text_for(const std::vector<Profile>& profiles) {
  return info::describe_links(choose_routing(profiles), profiles);
}

}  // namespace

TEST_CASE("info names each pair's link and what lies between the two", "[tools]") {
  std::vector<Profile> profiles = cluster(3, 4);
  profiles[7].accessible = 0b1000;
  profiles[5].gpu = profiles[4].gpu;
  CHECK_THAT(text_for(profiles),
             mentions("These 12 ranks: link p2p+shm+ucx, because") &&
                 mentions(": p2p to 1-3 (peer access); ucx to 4-11 (another host)\n") &&
                 mentions("rank 4, host 1") &&
                 mentions(": p2p to 6 (peer access); p2p to 5 (same GPU); shm to 7 (same host, no "
                          "peer access); ucx to 0-3, 8-11 (another host)\n"));
}

TEST_CASE("info says what is left to NCCL, and why", "[tools]") {
  std::vector<Profile> profiles = cluster(1, 3);
  for (Profile& profile : profiles) profile.nvlink_to_all = true;
  CHECK_THAT(text_for(profiles),
             mentions("joined by NVLink") && mentions(": NCCL itself to 0, 2 (peer access)\n"));
}

TEST_CASE("among many ranks, info names only neighbours", "[tools]") {
  CHECK_THAT(
      text_for(cluster(5, 8)),
      mentions(": p2p to 8, 10-15 (peer access); ucx to 1, 7, 16-17, 25, 33 (another host)\n"));
}

}  // namespace venturi::test
