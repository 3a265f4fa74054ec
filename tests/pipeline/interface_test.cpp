#include "pipeline/transport/net/interface.hpp"

#include <arpa/inet.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

std::string names_of(std::span<const Interface> interfaces) {
  std::string names;
  for (const Interface& interface : interfaces)
    names += (names.empty() ? "" : " ") + interface.name;
  return names;
}

Interface at(const char* name, const char* address) {
  Interface interface{name};
  inet_pton(AF_INET, address, &reinterpret_cast<sockaddr_in&>(interface.address).sin_addr);
  inet_pton(AF_INET, "255.255.255.0", &reinterpret_cast<sockaddr_in&>(interface.netmask).sin_addr);
  return interface;
}

}  // namespace

TEST_CASE("interfaces are chosen by NCCL's rules", "[pipeline]") {
  const std::vector<Interface> all = {at("lo", "127.0.0.1"),
                                      at("docker0", "172.17.0.1"),
                                      at("eth10", "192.0.2.1"),
                                      at("eth1", "198.51.100.1"),
                                      {"eth1", {AF_INET6}},
                                      {"veth7", {AF_INET6}},
                                      {"ib0"}};
  const auto chosen = [&](const Surroundings& surroundings, size_t count = 7) {
    return names_of(choose_interfaces(std::span(all).first(count), surroundings));
  };
  CHECK(chosen({}) == "ib0");
  CHECK(chosen({}, 6) == "eth10 eth1 veth7");
  CHECK(chosen({}, 1) == "lo");
  CHECK(chosen({.socket_interfaces = "wlan,eth1"}) == "eth10 eth1");
  CHECK(chosen({.socket_interfaces = "=eth1"}) == "eth1");
  CHECK(chosen({.socket_interfaces = "^lo,docker,eth,veth"}) == "ib0");
  CHECK(chosen({.socket_interfaces = "^=lo,docker0,eth10"}) == "eth1 veth7 ib0");
  CHECK(chosen({.socket_interfaces = "e"}) == "ib0");
  CHECK(chosen({.socket_family = "AF_INET6"}) == "eth1 veth7");
  CHECK(chosen({.socket_family = "AF_INET"}, 6) == "eth10 eth1");
  CHECK(chosen({.root_address = "198.51.100.7:4000"}, 6) == "eth1");
  CHECK(chosen({.root_address = "203.0.113.7:4000"}, 4) == "eth10 eth1");
  CHECK_THROWS_WITH(chosen({.socket_interfaces = "wlan"}), mentions("NCCL_SOCKET_IFNAME=wlan"));
}

TEST_CASE("the fastest interfaces carry the data", "[pipeline]") {
  const auto fastest = [](const std::vector<Interface>& all) { return names_of(fastest_of(all)); };
  CHECK(fastest({{.name = "a", .gbps = 1}, {.name = "b", .gbps = 25}, {.name = "c", .gbps = 25}}) ==
        "b c");
  CHECK(fastest({{.name = "a", .gbps = 1}, {"unknown"}, {.name = "c", .gbps = 10}}) == "unknown c");
  CHECK(fastest({{.name = "a", .gbps = 1}, {"veth", {AF_INET6}, {}, 10}}) == "a");
}

TEST_CASE("RDMA ports are those that are active and that NCCL may use", "[pipeline]") {
  const auto root = std::filesystem::temp_directory_path() / concat("venturi-ports-", getpid());
  for (const std::string port :
       {"mlx5_0/ports/1", "mlx5_1/ports/1", "mlx5_1/ports/2", "mlx5_2/ports/1", "efa_0/ports/1"}) {
    std::filesystem::create_directories(root / port);
    std::ofstream(root / port / "state")
        << (port.starts_with("mlx5_2") ? "1: DOWN\n" : "4: ACTIVE\n");
    std::ofstream(root / port / "link_layer")
        << (port.starts_with("efa") ? "Unknown\n" : "Ethernet\n");
  }
  using Ports = std::vector<std::string>;
  const auto named = [&](const char* filter) {
    return list_rdma_ports({.rdma_devices = filter}, root);
  };
  CHECK(named("") == Ports{"mlx5_0:1", "mlx5_1:1", "mlx5_1:2"});
  CHECK(named("=mlx5_1:2") == Ports{"mlx5_1:2"});
  CHECK(named("^mlx5_1") == Ports{"mlx5_0:1"});
  CHECK(named("mlx5_0:1:0:0") == Ports{"mlx5_0:1"});
  CHECK(named("mlx5_1::0,,mlx5_0:02") == Ports{"mlx5_1:1", "mlx5_1:2"});
  CHECK(named("=") == named(""));
  CHECK(named("^").empty());
  CHECK(list_rdma_ports({.rdma_disabled = true}, root).empty());
  std::filesystem::remove_all(root);
  CHECK(named("").empty());
}

TEST_CASE("NCCL's variables are read as NCCL reads them", "[pipeline]") {
  for (const auto& [text, disables] :
       std::to_array<std::pair<const char*, bool>>({{"1", true},
                                                    {"0x2", true},
                                                    {"-1", true},
                                                    {" 1 or so", true},
                                                    {"false", false},
                                                    {"true", false},
                                                    {"00", false},
                                                    {"99999999999999999999", false}})) {
    const ScopedVariable setting("NCCL_IB_DISABLE", text);
    CAPTURE(text);
    CHECK(read_surroundings().rdma_disabled == disables);
  }

  const auto path = std::filesystem::temp_directory_path() / concat("venturi-conf-", getpid());
  std::ofstream(path)
      << "#NCCL_IB_HCA=no\nNCCL_IB_HCA ==spaced\nNCCL_IB_HCA==mlx5\r\nNCCL_IB_HCA=later\n"
         "nothing\nNCCL_HOSTID=file\nNCCL_SOCKET_FAMILY=AF_INET";
  const ScopedVariable file("NCCL_CONF_FILE", path.c_str());
  const ScopedVariable host("NCCL_HOSTID", "environment");
  const Surroundings surroundings = read_surroundings();
  std::filesystem::remove(path);
  CHECK(surroundings.rdma_devices == "=mlx5");
  CHECK(surroundings.nccl_host_id == "environment");
  CHECK(surroundings.socket_family == "AF_INET");
}

}  // namespace venturi::test
