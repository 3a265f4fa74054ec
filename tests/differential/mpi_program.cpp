// Generates an MPI program from each seed, runs it, and writes down all that it can observe.
// Arguments: a folder for the transcripts, the first seed, the end of the seeds, and their stride.
#include <atomic>
#include <thread>

#include "base/device.hpp"
#include "base/options.hpp"
#include "base/surroundings.hpp"
#include "tests/differential/mpi_step.hpp"

namespace venturi::test {
namespace {

/// How often MPI has called the program.
struct {
  std::atomic<int> copies, deletions, errors;
} calls;

/// A library that attaches its state to a communicator can refuse a copy that it did not expect.
thread_local bool expects_copies = false;

int copy_attribute(MPI_Comm /*comm*/, int /*key*/, void* /*state*/, void* /*value*/, void* copy,
                   int* is_copied) {
  ++calls.copies;
  *static_cast<void**>(copy) = nullptr;
  *is_copied = 1;
  return expects_copies ? MPI_SUCCESS : MPI_ERR_INTERN;
}

void communicate(Step step, const Place& place, const Scope& scope = {}) {
  if (step.dice.below(5) < 2) return run_collective(step, place);
  run_messages(step, place, scope);
}

/// The value, if any, is a last step for the communicator.
int delete_attribute(MPI_Comm comm, int /*key*/, void* value, void* /*state*/) {
  ++calls.deletions;
  if (const std::unique_ptr<Step> last{static_cast<Step*>(value)})
    communicate(*last, Place(comm), {.is_in_callback = true});
  return MPI_SUCCESS;
}

// NOLINTNEXTLINE(cert-dcl50-cpp,readability-non-const-parameter): the signature is MPI's.
void count_error(MPI_Comm* /*comm*/, int* /*code*/, ...) { ++calls.errors; }

MPI_Comm duplicate_without_blocking(Dice& /*dice*/, const Place& place) {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  expects_copies = true;
  MPI_Comm_idup(place.comm, &made, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expects_copies = false;
  return made;
}

/// Of all ranks but perhaps one, rotated. Only they call MPI_Comm_create_group.
template <bool by_members_only>
MPI_Comm create(Dice& dice, const Place& place) {
  std::vector<int> ranks(static_cast<size_t>(place.ranks - dice.below(2)));
  for (int rank = dice.below(place.ranks); int& member : ranks) member = rank++ % place.ranks;
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(place.comm, &all);
  MPI_Group_incl(all, static_cast<int>(ranks.size()), ranks.data(), &group);
  MPI_Comm made = MPI_COMM_NULL;
  if (!by_members_only) {
    MPI_Comm_create(place.comm, group, &made);
  } else if (std::ranges::count(ranks, place.rank) > 0) {
    MPI_Comm_create_group(place.comm, group, 1000, &made);
  }
  MPI_Group_free(&group);
  MPI_Group_free(&all);
  return made;
}

MPI_Comm make_ring(Dice& dice, const Place& place) {
  const int length = place.ranks - (dice.one_in(4) ? 1 : 0);
  const int is_periodic = 1;
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Cart_create(place.comm, 1, &length, &is_periodic, 0, &made);
  return made;
}

MPI_Comm split_by_memory(Dice& dice, const Place& place) {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_split_type(place.comm, MPI_COMM_TYPE_SHARED, dice.of_rank(place.rank).below(4),
                      MPI_INFO_NULL, &made);
  return made;
}

MPI_Comm split(Dice& dice, const Place& place) {
  const int colors = 1 + dice.below(2);
  Dice own = dice.of_rank(place.rank);
  const int color = own.one_in(10) ? MPI_UNDEFINED : own.below(colors);
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_split(place.comm, color, own.below(4), &made);
  return made;
}

MPI_Comm join_halves(Dice& dice, const Place& place) {
  const int middle = 1 + dice.below(place.ranks - 1);
  const bool is_low = place.rank < middle;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_split(place.comm, is_low ? 0 : 1, 0, &half);
  MPI_Intercomm_create(half, 0, place.comm, is_low ? middle : 0, 5, &made);
  MPI_Comm_free(&half);
  return made;
}

MPI_Comm merge(Dice& /*dice*/, const Place& place) {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Intercomm_merge(place.comm, place.world_ranks(true)[0] > place.world_ranks()[0] ? 1 : 0,
                      &made);
  return made;
}

MPI_Comm derive(Step& step, const Place& place) {
  struct Way {
    const char* name;
    MPI_Comm (*make)(Dice&, const Place&);
  };
  std::vector<Way> ways = {{"duplicate", [](Dice&, const Place& of) { return duplicate(of.comm); }},
                           {"duplicate without blocking", duplicate_without_blocking}};
  if (place.between_groups) {
    ways.insert(ways.end(), 2, {"merge", merge});
  } else if (place.ranks > 1) {
    ways.insert(ways.end(), 2, {"join halves", join_halves});
    ways.insert(ways.end(), 2, {"split", split});
    ways.insert(ways.end(), {{"create", create<false>},
                             {"create by the group", create<true>},
                             {"make a ring", make_ring},
                             {"split by memory", split_by_memory}});
  }
  const Way way = step.dice.pick(ways);
  step.write("does", way.name);
  return way.make(step.dice, place);
}

void run_threads(Step& step, const Place& place) {
  step.write("does", "start two threads, each on a duplicate");
  std::array comms = {duplicate(place.comm), duplicate(place.comm)};
  {
    std::vector<std::jthread> threads;
    threads.reserve(comms.size());
    for (MPI_Comm comm : comms) {
      threads.emplace_back([comm, own = step.part(static_cast<int>(threads.size()))]() mutable {
        for (int turn = 0; turn < 2; ++turn)
          communicate(own.part(turn), Place(comm), {.has_threads = true});
      });
    }
  }
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

void share_between_threads(Step& step, const Place& place) {
  step.write("does", "start two threads on one communicator");
  const auto run = [&](Step own, int thread) {
    for (int turn = 0; turn < 2; ++turn) {
      run_messages(own.part(turn), place,
                   {.has_threads = true,
                    .shares_communicator = true,
                    .first_tag = 128 + 64 * (2 * thread + turn)});
    }
  };
  {
    const std::jthread first(run, step.part(0), 0);
    const std::jthread second(run, step.part(1), 1);
  }
  // Or a later step's message could be the one that a wildcard takes.
  MPI_Barrier(place.comm);
}

void attach(Step& step, MPI_Comm comm, int key) {
  const bool has_last_step = step.dice.one_in(2);
  step.write("does",
             has_last_step ? "set an attribute whose deletion is a step" : "set an attribute");
  void* value = nullptr;
  int found = 0;
  MPI_Comm_get_attr(comm, key, static_cast<void*>(&value), &found);
  if (found == 0) MPI_Comm_set_attr(comm, key, has_last_step ? new Step(step.part(0)) : nullptr);
}

void release(const Step& step, MPI_Comm& comm) {
  step.write("does", "free");
  step.write("gives", concat("code ", class_of(MPI_Comm_free(&comm))));
}

void run_program(const Stage& stage, u64 seed, int key) {
  Step program{stage, concat(seed), Dice(seed)};
  // As long on every rank, with a null where this one has no part.
  std::vector<MPI_Comm> comms = {MPI_COMM_WORLD};
  int number = 0;
  for (const int steps = 5 + program.dice.below(12); number < steps; ++number) {
    const int action = program.dice.below(28);
    const int count = static_cast<int>(comms.size());
    const auto slot =
        static_cast<size_t>(program.dice.one_in(2) ? count - 1 : program.dice.below(count));
    Step step = program.part(number);
    step.name += concat("@comm", slot);
    if (action < 4) comms.push_back(MPI_COMM_NULL);
    if (comms[slot] == MPI_COMM_NULL) continue;
    const Place place(comms[slot]);
    if (action < 4) {
      comms.back() = derive(step, place);
    } else if (action < 6) {
      attach(step, place.comm, key);
    } else if (action == 6 && slot > 0) {
      release(step, comms[slot]);
    } else if (action == 7) {
      run_bad_collective(step, place);
    } else if (action == 8) {
      run_threads(step, place);
    } else if (action == 9) {
      share_between_threads(step, place);
    } else {
      communicate(step, place);
    }
  }
  for (size_t slot = 1; slot < comms.size(); ++slot) {
    const Step step = program.part(number++);
    if (comms[slot] != MPI_COMM_NULL) release(step, comms[slot]);
  }
  void* value = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, static_cast<void*>(&value), &found);
  if (found != 0) MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
  program.write("does", "count the calls from MPI");
  program.write("gives", concat(calls.copies.exchange(0), " copies, ", calls.deletions.exchange(0),
                                " deletions, ", calls.errors.exchange(0), " errors"));
}

Stage make_stage(const std::string& folder) {
  const Place world(MPI_COMM_WORLD);
  Stage stage{
      .transcript = std::fopen(concat(folder, '/', world.rank).c_str(), "w"),
      .space = variable("TEST_MEMORY") == "device" ? MemorySpace::device : MemorySpace::host,
      .hosts = std::vector<u64>(static_cast<size_t>(world.ranks))};
  if (stage.transcript == nullptr) throw_errno("opening the transcript");
  const u64 host = std::hash<std::string>()(read_surroundings().host_id);
  MPI_Allgather(&host, 1, MPI_UINT64_T, stage.hosts.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD);
  return stage;
}

void run_job(const std::string& folder, u64 first, u64 end, u64 stride) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  if (provided != MPI_THREAD_MULTIPLE) throw Error(Status::system_error, "MPI has no threads");
  const Stage stage = make_stage(folder);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(copy_attribute, delete_attribute, &key, nullptr);

  // A library's last words, which MPI_Finalize lets it say.
  Step last{stage, "finalize", Dice(first)};
  int end_key = MPI_KEYVAL_INVALID;
  const auto at_end = [](MPI_Comm, int, void* value, void*) {
    for (int turn = 0; turn < 4; ++turn)
      communicate(static_cast<Step*>(value)->part(turn), Place(MPI_COMM_WORLD),
                  {.is_in_callback = true});
    return MPI_SUCCESS;
  };
  MPI_Comm_create_keyval(copy_attribute, at_end, &end_key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, end_key, &last);

  for (u64 seed = first; seed < end; seed += stride) run_program(stage, seed, key);
  last.write("gives", concat("code ", MPI_Finalize()));
}

}  // namespace

MPI_Comm duplicate(MPI_Comm comm) {
  MPI_Comm made = MPI_COMM_NULL;
  expects_copies = true;
  MPI_Comm_dup(comm, &made);
  expects_copies = false;
  return made;
}

}  // namespace venturi::test

// NOLINTNEXTLINE(bugprone-exception-escape): the job then ends, and the exception's text is shown.
int main(int argc, char** argv) {
  if (argc != 5) return venturi::find_devices().count > 0 ? 0 : 77;  // Asks whether there is a GPU.
  venturi::test::run_job(argv[1], std::stoull(argv[2]), std::stoull(argv[3]), std::stoull(argv[4]));
}
