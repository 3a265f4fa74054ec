#include "pipeline/geometry.hpp"

#include <filesystem>
#include <fstream>

#include "codec/frame.hpp"
#include "pipeline/host/executor.hpp"
#include "pipeline/links/interface.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {

TEST_CASE("staging fits its limit at any number of ranks", "[pipeline]") {
  const int ranks = GENERATE(1, 2, 3, 8, 32, 512);
  const Geometry geometry =
      fit_geometry({0, ranks, ranks > 2}, 4 * mib, 128 * mib, HostExecutor::footprint);
  CHECK((2 * geometry.rings() + geometry.loops()) * geometry.ring_bytes() + geometry.chunk_bytes <
        128 * mib);
  CHECK(geometry.chunk_bytes % codec::tile_bytes == 0);
  CHECK(geometry.slot_bytes >= codec::max_frame_bytes(geometry.chunk_bytes));
}

TEST_CASE("sizes that cannot work name their option", "[pipeline]") {
  CHECK_THROWS_WITH(fit_geometry({0, 8}, 4 * mib, 64 * kib, HostExecutor::footprint),
                    mentions("VENTURI_STAGING_BYTES"));
  CHECK_THROWS_WITH(fit_geometry({0, 2}, 100, 128 * mib, HostExecutor::footprint),
                    mentions("VENTURI_CHUNK_BYTES"));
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

TEST_CASE("RDMA ports are those that are active and that NCCL may use", "[pipeline]") {
  const auto root = std::filesystem::temp_directory_path() / concat("venturi-ports-", getpid());
  for (const std::string port :
       {"mlx5_0/ports/1", "mlx5_1/ports/1", "mlx5_1/ports/2", "mlx5_2/ports/1"}) {
    std::filesystem::create_directories(root / port);
    std::ofstream(root / port / "state")
        << (port.starts_with("mlx5_2") ? "1: DOWN\n" : "4: ACTIVE\n");
  }
  using Ports = std::vector<std::string>;
  CHECK(list_rdma_ports({}, root) == Ports{"mlx5_0:1", "mlx5_1:1", "mlx5_1:2"});
  CHECK(list_rdma_ports({.rdma_devices = "=mlx5_1:2"}, root) == Ports{"mlx5_1:2"});
  CHECK(list_rdma_ports({.rdma_devices = "^mlx5_1"}, root) == Ports{"mlx5_0:1"});
  CHECK(list_rdma_ports({.rdma_disabled = true}, root).empty());
  std::filesystem::remove_all(root);
  CHECK(list_rdma_ports({}, root).empty());
}

}  // namespace venturi::test
