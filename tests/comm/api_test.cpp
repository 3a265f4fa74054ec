// What the C API does without a communicator.
#include <venturi.h>

#include <future>

#include "tests/harness/harness.hpp"

extern "C" int c_header_probe(void);

namespace venturi::test {
namespace {

std::string refusal(venturiResult_t result, venturiResult_t expected = venturiInvalidArgument) {
  CHECK(result == expected);
  return venturiGetLastError(nullptr);
}

/// The errors of two threads that join one id as they are told.
std::string join_badly(std::pair<int, int> first, std::pair<int, int> second) {
  venturiUniqueId id;
  REQUIRE(venturiGetUniqueId(&id) == venturiSuccess);
  const auto join = [&](std::pair<int, int> rank_of_ranks) -> std::string {
    venturiComm_t comm = nullptr;
    const auto result = venturiCommInitRank(&comm, rank_of_ranks.second, id, rank_of_ranks.first);
    return result != venturiSuccess && comm == nullptr ? venturiGetLastError(nullptr) : "joined";
  };
  auto other = std::async(std::launch::async, join, first);
  std::string error = join(second);
  CHECK(other.get() == error);
  return error;
}

}  // namespace

TEST_CASE("the header is C, and the library gives its version", "[comm]") {
  CHECK(c_header_probe() == VENTURI_VERSION_CODE);
}

TEST_CASE("null pointers and dead handles are errors", "[comm]") {
  int number = 0;
  venturiComm_t comm = nullptr;
  CHECK_THAT(refusal(venturiGetVersion(nullptr)), mentions("version is a null pointer"));
  CHECK_THAT(refusal(venturiGetUniqueId(nullptr)), mentions("uniqueId is a null pointer"));
  CHECK_THAT(refusal(venturiCommCount(nullptr, &number)), mentions("communicator is a null"));
  CHECK_THAT(refusal(venturiSend(&number, 1, venturiInt, 0, nullptr, nullptr)),
             mentions("venturiSend: the communicator is a null pointer"));
  CHECK_THAT(refusal(venturiCommDestroy(reinterpret_cast<venturiComm_t>(&number))),
             mentions("destroyed, or never created"));
  CHECK_THAT(refusal(venturiCommInitNccl(&comm, nullptr, nullptr)), mentions("ncclComm is a null"));
  CHECK(venturiCommDestroy(nullptr) == venturiSuccess);
}

TEST_CASE("a wrong id, rank or GPU is an error", "[comm]") {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  venturiComm_t comm = nullptr;
  const venturiUniqueId blank{};
  const int absent = 9999;
  CHECK_THAT(refusal(venturiCommInitRank(nullptr, 1, blank, 0)), mentions("comm is a null"));
  CHECK_THAT(refusal(venturiCommInitRank(&comm, 2, blank, 2)),
             mentions("rank 2 is not from 0 to 1"));
  CHECK_THAT(refusal(venturiCommInitRank(&comm, 0, blank, 0)), mentions("number of ranks is 0"));
  CHECK_THAT(refusal(venturiCommInitRank(&comm, 1, blank, 0)), mentions("venturiGetUniqueId"));
  CHECK_THAT(refusal(venturiCommInitAll(&comm, 1, &absent)), mentions("no GPU 9999"));
  CHECK_THAT(join_badly({0, 2}, {0, 2}), mentions("two callers joined as rank 0"));
  CHECK_THAT(join_badly({0, 2}, {1, 3}), mentions("disagree about their number"));
}

TEST_CASE("a rank that never joins ends in a timeout", "[comm]") {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  venturiUniqueId id;
  REQUIRE(venturiGetUniqueId(&id) == venturiSuccess);
  venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  config.timeoutSeconds = 0.5;
  venturiComm_t comm = nullptr;
  CHECK_THAT(refusal(venturiCommInitRankConfig(&comm, 2, id, 0, &config), venturiRemoteError),
             mentions("timed out after 0.5 s"));
}

TEST_CASE("groups nest, may be empty, and must be started", "[comm]") {
  CHECK(venturiGroupStart() == venturiSuccess);
  CHECK(venturiGroupStart() == venturiSuccess);
  CHECK(venturiGroupEnd() == venturiSuccess);
  CHECK(venturiGroupEnd() == venturiSuccess);
  CHECK_THAT(refusal(venturiGroupEnd(), venturiInvalidUsage), mentions("no group was started"));
}

}  // namespace venturi::test
