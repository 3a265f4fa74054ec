#include "tests/ranks/seat.hpp"

#include "base/surroundings.hpp"

namespace venturi::test {

Seat::Seat(MPI_Comm among)
    : rank(own_rank(among)), ranks(rank_count(among)), hosts(static_cast<size_t>(ranks)) {
  const u64 own = std::hash<std::string>()(read_surroundings().host_id);
  MPI_Allgather(&own, 1, MPI_UINT64_T, hosts.data(), 1, MPI_UINT64_T, among);
}

int Seat::own_rank(MPI_Comm among) {
  int rank = 0;
  MPI_Comm_rank(among, &rank);
  return rank;
}

int Seat::rank_count(MPI_Comm among) {
  int ranks = 0;
  MPI_Comm_size(among, &ranks);
  return ranks;
}

int run_on_ranks(int argc, char** argv, int thread_level, const std::function<void()>& at_end) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, thread_level, &provided);
  const int result = run_catch(argc, argv);
  // The other ranks may be waiting for this one, and mpirun ends them.
  if (result == 1) return result;
  if (at_end) at_end();
  MPI_Finalize();
  return result;
}

}  // namespace venturi::test
