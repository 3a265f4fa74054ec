// What the steps of a generated MPI program share.
//
// A step draws its choices from dice of its own, which fall alike on all ranks. So ranks that skip
// a step, or are in communicators of different sizes, still agree on the next.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <random>
#include <string>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace venturi::test {

class Dice {
 public:
  explicit Dice(u64 seed) : random_(seed) {}

  u64 word() { return random_(); }
  int below(int limit) { return static_cast<int>(word() % static_cast<u64>(limit)); }
  bool one_in(int times) { return below(times) == 0; }

  template <class Choices>
  auto pick(const Choices& choices) {
    return choices[static_cast<size_t>(below(static_cast<int>(choices.size())))];
  }

  /// Dice for what each rank chooses for itself.
  Dice of_rank(int rank) { return Dice(word() + static_cast<u64>(rank)); }

 private:
  std::mt19937_64 random_;
};

/// The same for all of a job's programs.
struct Stage {
  std::FILE* transcript = nullptr;
  MemorySpace space = MemorySpace::host;
  std::vector<u64> hosts;  ///< By rank of MPI_COMM_WORLD.
};

/// It writes "NAME does ..." before its calls, and "NAME gives ..." after them.
struct Step {
  const Stage& stage;
  std::string name;  ///< The seed, and the step's place in the program.
  Dice dice;

  [[nodiscard]] Step part(int number) {
    return {stage, concat(name, '.', number), Dice(dice.word())};
  }

  void write(const char* verb, const std::string& text) const {
    std::fprintf(stage.transcript, "%s %s %s\n", name.c_str(), verb, text.c_str());
    std::fflush(stage.transcript);
  }
};

/// This rank's place in a communicator.
struct Place {
  MPI_Comm comm;
  int rank = 0;
  int ranks = 0;
  int peers = 0;  ///< Between groups, the other's ranks.
  bool between_groups = false;

  explicit Place(MPI_Comm of) : comm(of) {
    int inter = 0;
    MPI_Comm_test_inter(comm, &inter);
    between_groups = inter != 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    (between_groups ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
  }

  /// In MPI_COMM_WORLD, for each rank of this group or of the other.
  [[nodiscard]] std::vector<int> world_ranks(bool of_other = false) const {
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    (of_other ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    std::vector<int> found(static_cast<size_t>(of_other ? peers : ranks));
    for (int own = 0; int& there : found) {
      MPI_Group_translate_ranks(group, 1, &own, world, &there);
      ++own;
    }
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    return found;
  }
};

inline int class_of(int code) {
  int error_class = 0;
  MPI_Error_class(code, &error_class);
  return error_class;
}

/// MPI_Comm_dup, for which the program's attributes let themselves be copied.
MPI_Comm duplicate(MPI_Comm comm);

/// What limits a step of messages.
struct Scope {
  bool is_in_callback = false;
  bool has_threads = false;
  bool shares_communicator = false;  ///< With another thread, so that it has only its own tags.
  int first_tag = 0;                 ///< It uses up to 64.
};

/// Some pattern of point-to-point messages.
void run_messages(Step step, const Place& place, const Scope& scope = {});

/// One of the five collectives, perhaps amid other traffic.
void run_collective(Step step, const Place& place);

/// A collective that MPI refuses on every rank.
void run_bad_collective(Step step, const Place& place);

}  // namespace venturi::test
