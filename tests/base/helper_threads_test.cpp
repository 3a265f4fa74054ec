#include "base/helper_threads.hpp"

#include <thread>

#include "tests/harness/harness.hpp"

namespace venturi::test {

TEST_CASE("a helper thread serves again, and one that is stuck holds up no other call", "[base]") {
  std::array<std::thread::id, 2> ids;
  for (std::thread::id& id : ids)
    run_on_helper_thread([&] { id = std::this_thread::get_id(); }).get();
  CHECK(ids[0] == ids[1]);
  std::promise<void> release;
  std::future<void> stuck =
      run_on_helper_thread([released = release.get_future().share()] { released.wait(); });
  CHECK_THROWS_WITH(run_on_helper_thread([] { throw std::runtime_error("passed on"); }).get(),
                    mentions("passed on"));
  release.set_value();
  stuck.get();
}

}  // namespace venturi::test
