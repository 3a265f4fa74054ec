// Plain MPI programs, each of which does something unusual. The argument names one. It prints
// "right" on each rank that got what it should.
#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

#if MPI_VERSION >= 4
extern "C" void broadcast_from_library(int* number);

static int wrapped_calls = 0;

// NOLINTNEXTLINE(readability-identifier-naming): the name is MPI's.
[[gnu::visibility("default")]] int MPI_Ibcast_c(void* buffer, MPI_Count count, MPI_Datatype type,
                                                int root, MPI_Comm comm, MPI_Request* request) {
  ++wrapped_calls;
  return PMPI_Ibcast_c(buffer, count, type, root, comm, request);
}
#endif

namespace {

constexpr int large = 40000;

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

bool sums(MPI_Comm comm) {
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  std::vector<int> numbers(large, rank_in(comm) + 1);
  return MPI_Allreduce(MPI_IN_PLACE, numbers.data(), large, MPI_INT, MPI_SUM, comm) ==
             MPI_SUCCESS &&
         std::ranges::count(numbers, ranks * (ranks + 1) / 2) == large;
}

/// The receive would take any message of ours.
bool sums_beside_wildcard() {
  int number = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  const bool right = sums(MPI_COMM_WORLD);
  const int own = 7;
  MPI_Send(&own, 1, MPI_INT, rank_in(MPI_COMM_WORLD), 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return right && number == own;
}

bool keeps_attribute_to_itself() {
  int copies = 0;
  const auto refuse = [](MPI_Comm, int, void* count, void*, void*, int*) {
    ++*static_cast<int*>(count);
    return MPI_ERR_INTERN;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(refuse, MPI_COMM_NULL_DELETE_FN, &key, &copies);
  MPI_Comm_set_attr(MPI_COMM_WORLD, key, nullptr);
  return sums(MPI_COMM_WORLD) && copies == 0;
}

/// MPICH has room for about 2,000.
bool holds_many_communicators() {
  std::vector<MPI_Comm> comms(1100);
  bool right = true;
  for (MPI_Comm& comm : comms) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    right = sums(comm) && right;
  }
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
  return right;
}

bool sums_with_child(char** argv) {
  MPI_Comm between = MPI_COMM_NULL;
  MPI_Comm_get_parent(&between);
  const bool is_child = between != MPI_COMM_NULL;
  if (!is_child)
    MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &between,
                   MPI_ERRCODES_IGNORE);
  MPI_Comm merged = MPI_COMM_NULL;
  MPI_Intercomm_merge(between, is_child ? 1 : 0, &merged);
  const bool right = sums(merged);
  MPI_Comm_free(&merged);
  MPI_Comm_disconnect(&between);
  return sums(MPI_COMM_WORLD) && right;
}

/// With the root's count below the threshold, and then at it.
bool offers_more_room() {
  const bool is_root = rank_in(MPI_COMM_WORLD) == 0;
  bool right = true;
  for (const int count : {100, 32768}) {
    std::vector<int> numbers(large, is_root ? 1 : 0);
    MPI_Bcast(numbers.data(), is_root ? count : large, MPI_INT, 0, MPI_COMM_WORLD);
    right = right && std::ranges::count(numbers, 1) == (is_root ? large : count);
  }
  return right;
}

/// Rank 1 comes only when the root has left.
bool leaves_small_broadcast_first() {
  const int rank = rank_in(MPI_COMM_WORLD);
  int number = rank == 0 ? 7 : 0;
  if (rank == 1) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (rank == 0) MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  return number == 7;
}

/// Rank 1 has `count` numbers, and the others many.
struct Parts {
  std::vector<int> counts = {large, 0, large};
  std::vector<int> places = {0, large, 2 * large};

  explicit Parts(int count) { counts[1] = count; }
};

/// Of three ranks. The root comes only when rank 1 has left, whether its block is small or empty.
bool leaves_gather_first() {
  const int rank = rank_in(MPI_COMM_WORLD);
  bool right = true;
  for (const int count : {1, 0, large}) {
    const Parts parts(count);
    const std::vector<int> own(large, rank + 1);
    std::vector<int> all(size_t{3} * large);
    const bool is_early = count < large;
    if (rank == 0 && is_early)
      MPI_Recv(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Gatherv(own.data(), rank == 1 ? count : large, MPI_INT, all.data(), parts.counts.data(),
                parts.places.data(), MPI_INT, 0, MPI_COMM_WORLD);
    if (is_early)
      MPI_Gather(own.data(), 1, MPI_INT, std::vector<int>(3).data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 1 && is_early) MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    right = right && (rank != 0 || (std::ranges::count(all, 2) == count && all.back() == 3));
  }
  return right;
}

/// Of three ranks. Rank 1 comes to a small scatter only when the root has left, and leaves one
/// that has nothing for it before the root comes.
bool leaves_scatter_first() {
  const int rank = rank_in(MPI_COMM_WORLD);
  const auto in_order = [&](int first, int second, const std::function<void()>& step) {
    if (rank == second) MPI_Recv(nullptr, 0, MPI_INT, first, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    step();
    if (rank == first) MPI_Send(nullptr, 0, MPI_INT, second, 0, MPI_COMM_WORLD);
  };
  const std::vector<int> all(size_t{3} * large, 7);
  std::vector<int> own(large);
  const auto scatter_parts = [&](int count) {
    const Parts parts(count);
    MPI_Scatterv(all.data(), parts.counts.data(), parts.places.data(), MPI_INT, own.data(),
                 rank == 1 ? count : large, MPI_INT, 0, MPI_COMM_WORLD);
  };
  in_order(0, 1,
           [&] { MPI_Scatter(all.data(), 1, MPI_INT, own.data(), 1, MPI_INT, 0, MPI_COMM_WORLD); });
  in_order(1, 0, [&] { scatter_parts(0); });
  constexpr int small = 30000;  // Too few to be compressed alone.
  scatter_parts(small);
  return std::ranges::count(own, 7) == (rank == 1 ? small : large);
}

/// Rank 1 calls Open MPI's Fortran binding.
bool mixes_languages() {
  const int rank = rank_in(MPI_COMM_WORLD);
  using Binding = void(void*, MPI_Fint*, MPI_Fint*, MPI_Fint*, MPI_Fint*, MPI_Fint*);
  auto* const binding =
      reinterpret_cast<Binding*>(dlsym(dlopen("libmpi_mpifh.so.40", RTLD_NOW), "mpi_bcast_"));
  bool right = true;
  for (MPI_Fint count : {10, large}) {
    std::vector<int> numbers(large, rank);
    MPI_Fint type = MPI_Type_c2f(MPI_INTEGER);
    MPI_Fint comm = MPI_Comm_c2f(MPI_COMM_WORLD);
    MPI_Fint root = 0;
    MPI_Fint code = 0;
    if (rank == 1) binding(numbers.data(), &count, &type, &root, &comm, &code);
    if (rank != 1) MPI_Bcast(numbers.data(), count, MPI_INTEGER, root, MPI_COMM_WORLD);
    right = right && std::ranges::count(numbers, 0) == (rank == 0 ? large : count);
  }
  return right;
}

/// As a program does that was built for several releases of MPI.
bool takes_large_counts_if_found() {
  using Broadcast = int(void*, MPI_Count, MPI_Datatype, int, MPI_Comm);
  auto* const found = reinterpret_cast<Broadcast*>(dlsym(RTLD_DEFAULT, "MPI_Bcast_c"));
  const int rank = rank_in(MPI_COMM_WORLD);
  std::vector<int> numbers(large, rank);
  const int code = found != nullptr && rank == 1
                       ? found(numbers.data(), large, MPI_INT, 0, MPI_COMM_WORLD)
                       : MPI_Bcast(numbers.data(), large, MPI_INT, 0, MPI_COMM_WORLD);
  return code == MPI_SUCCESS && std::ranges::count(numbers, 0) == large;
}

/// For an MPI without large counts, which must not get one cut down to an int.
bool refuses_counts_beyond_ints() {
  using Exchange = int(const void*, const MPI_Count*, const MPI_Aint*, MPI_Datatype, void*,
                       const MPI_Count*, const MPI_Aint*, MPI_Datatype, MPI_Comm);
  auto* const found = reinterpret_cast<Exchange*>(dlsym(RTLD_DEFAULT, "MPI_Alltoallv_c"));
  const int sent = 7;
  int taken = 0;
  const auto copies = [&](MPI_Count count, MPI_Aint place) {
    return found(&sent, &count, &place, MPI_INT, &taken, &count, &place, MPI_INT, MPI_COMM_SELF) ==
           MPI_SUCCESS;
  };
  constexpr MPI_Aint beyond = MPI_Aint{1} << 32;
  return !copies(beyond + 1, 0) && !copies(1, beyond) && taken == 0 && copies(1, 0) && taken == 7;
}

#if MPI_VERSION >= 4
bool starts_collectives_with_large_counts() {
  const int rank = rank_in(MPI_COMM_WORLD);
  std::vector<int> numbers(1 << 18, rank + 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce_c(MPI_IN_PLACE, numbers.data(), std::ssize(numbers), MPI_INT, MPI_SUM,
                   MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  constexpr MPI_Count half = 1 << 17;
  const std::array<MPI_Count, 2> counts = {half, half};
  const std::array<MPI_Aint, 2> places = {0, half};
  std::vector<int> taken(numbers.size());
  MPI_Ialltoallv_c(numbers.data(), counts.data(), places.data(), MPI_INT, taken.data(),
                   counts.data(), places.data(), MPI_INT, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return std::ranges::count(taken, 3) == 2 * half;
}

bool keeps_its_own_wrapper() {
  int number = rank_in(MPI_COMM_WORLD) + 7;
  broadcast_from_library(&number);
  return number == 7 && wrapped_calls == 1;
}
#endif

/// The library that this program's import of MPI_Testany leads to just now.
[[gnu::noinline]] std::string library_of_testany() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&MPI_Testany), &info);
  return info.dli_fname;
}

/// Its first call leads the others past the preloaded library.
bool polls_directly() {
  bool right = library_of_testany().find("libventuri_mpi.so") != std::string::npos;
  for (int sent = 1; sent <= 3; ++sent) {
    int taken = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&taken, 1, MPI_INT, 1 - rank_in(MPI_COMM_WORLD), 0, MPI_COMM_WORLD, &request);
    MPI_Send(&sent, 1, MPI_INT, 1 - rank_in(MPI_COMM_WORLD), 0, MPI_COMM_WORLD);
    for (int done = 0, index = 0; done == 0;)
      MPI_Testany(1, &request, &index, &done, MPI_STATUS_IGNORE);
    right =
        right && taken == sent && library_of_testany().find("libventuri_mpi_") != std::string::npos;
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<bool()>> cases = {
      {"sum", sums_beside_wildcard},
      {"attribute", keeps_attribute_to_itself},
      {"communicators", holds_many_communicators},
      {"spawn", [&] { return sums_with_child(argv); }},
      {"fortran", mixes_languages},
      {"counts", takes_large_counts_if_found},
#if MPI_VERSION >= 4
      {"started", starts_collectives_with_large_counts},
      {"wrapper", keeps_its_own_wrapper},
#endif
      {"polls", polls_directly},
      {"beyond", refuses_counts_beyond_ints},
      {"gather", leaves_gather_first},
      {"scatter", leaves_scatter_first},
      {"room", offers_more_room},
      {"eager", leaves_small_broadcast_first}};
  if (argc != 2 || !cases.contains(argv[1])) return 2;
  MPI_Init(nullptr, nullptr);
  const bool right = cases.at(argv[1])();
  std::puts(right ? "right" : "wrong");
  MPI_Finalize();
  return right ? 0 : 1;
}
