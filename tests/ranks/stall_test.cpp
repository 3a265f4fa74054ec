// Under mpirun a killed rank ends the job, so ranks are only stopped.
#include <unistd.h>

#include <csignal>
#include <thread>
#include <utility>

#include "base/error.hpp"
#include "base/waiting.hpp"
#include "tests/faults/workload.hpp"
#include "tests/ranks/world.hpp"

namespace venturi::test {

TEST_CASE("every survivor of a stopped rank gets its error, aborts, and goes on", "[stall]") {
  const Seat seat;
  const double timeout = seat.space == MemorySpace::host ? 1 : 2;
  const size_t count = seat.space == MemorySpace::host ? trials(3, 100) : trials(2, 10);
  const EndlessWork work(seat.space, seat.ranks);
  World::shared().check_usable();
  std::mt19937_64 random(1);
  double slowest = 0;
  for (size_t trial = 0; trial < count; ++trial) {
    const auto victim = static_cast<int>(random() % seat.hosts.size());
    const std::chrono::microseconds delay(random() % 100'000);
    MPI_Comm survivors = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, seat.rank == victim ? 1 : 0, 0, &survivors);
    pid_t pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, victim, MPI_COMM_WORLD);
    World world(config_for_faults(seat.space, timeout));
    const std::jthread stopper([&] {
      std::this_thread::sleep_for(delay);
      if (seat.rank == victim) kill(pid, SIGSTOP);
    });
    const Deadline stopwatch(0);
    const std::string error = work.run(world.comm);
    if (seat.rank != victim)
      slowest = std::max(slowest,
                         stopwatch.elapsed_seconds() - 1e-6 * static_cast<double>(delay.count()));
    CHECK_THAT(error, mentions("timed out") && mentions("for rank ") && mentions("65536 i32"));
    CHECK_OK(venturiCommAbort(std::exchange(world.comm, nullptr)));
    MPI_Barrier(survivors);
    kill(pid, SIGCONT);
    MPI_Comm_free(&survivors);
  }
  std::printf("%zu stalls with a timeout of %g s: the slowest error took %.2f s\n", count, timeout,
              slowest);
  CHECK(slowest < 2 * timeout + 3);
  World().check_usable();
}

}  // namespace venturi::test
