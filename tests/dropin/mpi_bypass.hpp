// What the programs share in which some sends and receives pass the drop-in by. They have two
// ranks.
#pragma once

#include <mpi.h>

#include <cstdio>
#include <functional>
#include <vector>

namespace bypass {

constexpr int large = 100'000;

using Send = std::function<void(const int* numbers, int count, int peer)>;
/// Returns the count in its status.
using Receive = std::function<int(int* numbers, int room, int peer)>;

inline int rank_in_world() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline Send send_on(MPI_Comm comm) {
  return [=](const int* numbers, int count, int peer) {
    MPI_Send(numbers, count, MPI_INT, peer, 0, comm);
  };
}

inline int count_in(const MPI_Status& status) {
  int count = 0;
  MPI_Get_count(&status, MPI_INT, &count);
  return count;
}

inline Receive receive_on(MPI_Comm comm) {
  return [=](int* numbers, int room, int peer) {
    MPI_Status status{};
    MPI_Recv(numbers, room, MPI_INT, peer, 0, comm, &status);
    return count_in(status);
  };
}

/// Each call has other numbers, which compress well.
inline bool passes(bool sends, int peer, const Send& send, const Receive& receive) {
  static int calls = 0;
  bool right = true;
  for (const int count : {large, 3, large + 1}) {
    std::vector<int> expected(2 * large, -1);
    std::vector<int> numbers = expected;
    ++calls;
    for (int index = 0; index < count; ++index)
      expected[static_cast<size_t>(index)] = (calls + index) % 251;
    if (sends) {
      send(expected.data(), count, peer);
    } else {
      right = receive(numbers.data(), 2 * large, peer) == count && numbers == expected && right;
    }
  }
  return right;
}

inline bool passes_both_ways(const Send& send = send_on(MPI_COMM_WORLD),
                             const Receive& receive = receive_on(MPI_COMM_WORLD)) {
  const int rank = rank_in_world();
  const bool right = passes(rank == 0, 1 - rank, send, receive);
  return passes(rank == 1, 1 - rank, send, receive) && right;
}

/// Returns the exit code.
inline int finish(bool right) {
  std::puts(right ? "right" : "wrong");
  MPI_Finalize();
  return right ? 0 : 1;
}

}  // namespace bypass
