#include "comm/agreement.hpp"

#include "tests/harness/harness.hpp"

namespace venturi::test {

TEST_CASE("the link is nccl where every rank can have it, and otherwise says why not", "[comm]") {
  std::vector<Profile> profiles = {{.has_mpi = true, .nccl_seat = 1},
                                   {.has_mpi = true, .nccl_seat = 2}};
  CHECK(choose_link(profiles).link == LinkKind::nccl);

  profiles[1].nccl_seat = 1;
  CHECK(choose_link(profiles).link == LinkKind::mpi);
  CHECK_THAT(choose_link(profiles).reason, mentions("ranks 0 and 1 share a GPU"));

  profiles[1].why_no_nccl = FixedText<200>("no usable GPU");
  profiles[0].options.link = LinkKind::nccl;
  CHECK_THROWS_WITH(choose_link(profiles), mentions("on rank 1: no usable GPU"));

  profiles[0] = {.options = {.link = LinkKind::mpi}};
  CHECK_THROWS_WITH(choose_link(profiles), mentions("venturiCommInitMpi"));
}

}  // namespace venturi::test
