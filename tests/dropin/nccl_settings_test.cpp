// Communicators that are left to NCCL whole.
#include <dlfcn.h>

#include "tests/dropin/nccl_program.hpp"

namespace venturi::test {
namespace {

NcclWorld world_with(ncclConfig_t& config) {
  ncclComm_t comm = nullptr;
  REQUIRE(nccl_error(ncclCommInitRankConfig(&comm, Seat::rank_count(), shared_id(),
                                            Seat::own_rank(), &config)) == "");
  return NcclWorld(comm);
}

/// Nothing of it crosses our links.
void check_forwarded(const NcclWorld& world) {
  world.check_usable(Outcome::no_link);
  const Trial trial(world, world.call(Pattern::sendrecv, ElementType::f32, large));
  CHECK(calls_with(Outcome::no_link, [&] { world.submit(trial); }) == 2);
  trial.check();
}

}  // namespace

TEST_CASE("one rank's variable that only NCCL can honour forwards all ranks' calls", "[mock]") {
  for (const auto [name, value] :
       std::to_array<std::array<const char*, 2>>({{"NCCL_NET", "Libfabric"},
                                                  {"NCCL_NET_PLUGIN", "ofi"},
                                                  {"NCCL_SOCKET_FAMILY", "AF_INET6"},
                                                  {"NCCL_ALGO", "Ring"},
                                                  {"NCCL_LAUNCH_ORDER_IMPLICIT", "0x1"},
                                                  {"NCCL_CTA_POLICY", "ZERO"},
                                                  {"NCCL_PROFILER_PLUGIN", "inspector"}})) {
    CAPTURE(name);
    const ScopedVariable setting(name, Seat::own_rank() == 1 ? value : "");
    check_forwarded(NcclWorld());
  }
  const ScopedVariable network("NCCL_NET", "Socket");
  const ScopedVariable plugin("NCCL_NET_PLUGIN", "none");
  const ScopedVariable algorithms("NCCL_ALGO", "^NVLS");
  NcclWorld().check_usable();
}

TEST_CASE("so does a config, also in a split that inherits it", "[mock]") {
  ncclConfig_t config = config_that(true);
  config.maxCTAs = 8;
  world_with(config).check_usable();
  config.trafficClass = 3;
  const NcclWorld parent = world_with(config);
  check_forwarded(parent);
  ncclComm_t child = nullptr;
  CHECK_NCCL(ncclCommSplit(parent.comm, 0, parent.rank, &child, nullptr));
  check_forwarded(NcclWorld(child));
}

TEST_CASE("so does a field of a later release's config, if it is set", "[mock]") {
  struct {
    ncclConfig_t known = config_that(true);
    std::array<int, 40> later{};
  } config;
  config.known.size = sizeof(config);
  config.later.fill(NCCL_CONFIG_UNDEF_INT);
  world_with(config.known).check_usable();
  config.later.back() = 1;
  check_forwarded(world_with(config.known));
}

TEST_CASE("so does one rank on which our CUDA runtime cannot start", "[mock]") {
  std::optional<ScopedVariable> device;
  if (Seat::own_rank() == 1) device.emplace("TEST_MOCK_DEVICE", "0");
  check_forwarded(NcclWorld());
}

TEST_CASE("so does an NCCL with a function that we do not know", "[unknown-function]") {
  REQUIRE(dlsym(RTLD_DEFAULT, "ncclFutureCollective") != nullptr);
  check_forwarded(NcclWorld());
}

TEST_CASE("nothing leaves in the clear once the program has turned encryption on", "[encryption]") {
  struct {
    size_t size = 32;
    unsigned magic = 0xcafebeef;
    unsigned version = 23207;
    int mode = 0;
    const char* key = "a key of at least thirty-two letters";
  } config;
  auto* const set =
      reinterpret_cast<ncclResult_t (*)(void*)>(dlsym(RTLD_DEFAULT, "ncclSetEncryption"));
  CHECK_NCCL(set(&config));
  const NcclWorld used;
  used.check_usable();
  const NcclWorld unused;
  config.mode = 1;
  CHECK_NCCL(set(&config));
  check_forwarded(NcclWorld());
  used.check_usable(Outcome::unserved);
  const Buffer buffer(unused.space, 400);
  CHECK(ncclBcast(buffer.data(), 100, ncclFloat, 0, unused.comm, nullptr) == ncclInvalidUsage);
  CHECK_THAT(ncclGetLastError(nullptr), mentions("without encryption"));
}

}  // namespace venturi::test
