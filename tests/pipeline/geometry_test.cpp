#include "pipeline/geometry.hpp"

#include "codec/frame.hpp"
#include "pipeline/links/interface.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {

TEST_CASE("staging fits its limit at any number of ranks", "[pipeline]") {
  const int ranks = GENERATE(1, 2, 3, 8, 32, 512);
  const Geometry geometry = fit_geometry(0, ranks, 4 * mib, 128 * mib);
  CHECK(2 * geometry.rings() * geometry.ring_bytes() + geometry.chunk_bytes < 128 * mib);
  CHECK(geometry.chunk_bytes % codec::tile_bytes == 0);
  CHECK(geometry.slot_bytes >= codec::max_frame_bytes(geometry.chunk_bytes));
}

TEST_CASE("sizes that cannot work name their option", "[pipeline]") {
  CHECK_THROWS_WITH(fit_geometry(0, 8, 4 * mib, 64 * kib), mentions("VENTURI_STAGING_BYTES"));
  CHECK_THROWS_WITH(fit_geometry(0, 2, 100, 128 * mib), mentions("VENTURI_CHUNK_BYTES"));
}

TEST_CASE("interfaces are chosen by NCCL's rules", "[pipeline]") {
  const std::vector<Interface> all = {{"lo"}, {"docker0"}, {"eth10"}, {"eth1"}, {"ib0"}};
  CHECK(choose_interface(all, "").name == "ib0");
  CHECK(choose_interface(std::span(all).first(4), "").name == "eth10");
  CHECK(choose_interface(std::span(all).first(1), "").name == "lo");
  CHECK(choose_interface(all, "wlan,eth1").name == "eth10");
  CHECK(choose_interface(all, "=eth1").name == "eth1");
  CHECK(choose_interface(all, "^lo,docker,eth").name == "ib0");
  CHECK(choose_interface(all, "^=lo,docker0,eth10").name == "eth1");
  CHECK_THROWS_WITH(choose_interface(all, "wlan"), mentions("NCCL_SOCKET_IFNAME=wlan"));
}

}  // namespace venturi::test
