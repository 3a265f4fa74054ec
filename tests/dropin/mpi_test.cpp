// A plain MPI program.
#include "tests/dropin/counted.hpp"
#include "tests/ranks/trial.hpp"

namespace venturi::test {
namespace {

constexpr size_t large = 100003;
constexpr std::array patterns = {Pattern::allreduce, Pattern::reduce,    Pattern::allgather,
                                 Pattern::alltoall,  Pattern::broadcast, Pattern::reducescatter,
                                 Pattern::gather,    Pattern::scatter};

int call_mpi(const Seat& seat, const Trial& trial, MPI_Datatype type, MPI_Op op, bool in_place,
             MPI_Comm comm) {
  const Call& call = trial.call();
  const auto count = static_cast<int>(call.count);
  u8* out = trial.buffers().output;
  const void* in = in_place && out != nullptr ? MPI_IN_PLACE : trial.buffers().input;
  switch (call.pattern) {
    case Pattern::allreduce: return MPI_Allreduce(in, out, count, type, op, comm);
    case Pattern::reduce: return MPI_Reduce(in, out, count, type, op, call.root, comm);
    case Pattern::alltoall: return MPI_Alltoall(in, count, type, out, count, type, comm);
    case Pattern::broadcast: return MPI_Bcast(out, count, type, call.root, comm);
    case Pattern::reducescatter: return MPI_Reduce_scatter_block(in, out, count, type, op, comm);
    case Pattern::gather: return MPI_Gather(in, count, type, out, count, type, call.root, comm);
    case Pattern::scatter:
      return MPI_Scatter(trial.buffers().input, count, type,
                         in_place && seat.rank == call.root ? MPI_IN_PLACE : out, count, type,
                         call.root, comm);
    default:
      // In place, MPI ignores the count and the type of what is sent.
      return MPI_Allgather(in, in_place ? -seat.ranks : count, in_place ? MPI_DATATYPE_NULL : type,
                           out, count, type, comm);
  }
}

/// Unless the call is compressed, its data is exactly summable.
void check(const Seat& seat, const Call& call, MPI_Datatype type, MPI_Op op, Outcome expected,
           bool in_place = false, MPI_Comm comm = MPI_COMM_WORLD) {
  CAPTURE(name_of(call.pattern), name_of(call.type), call.count, in_place);
  // MPI's reduce-scatter in place leaves its result elsewhere than a Trial expects.
  in_place = (in_place && call.can_be_in_place() && call.pattern != Pattern::reducescatter) ||
             call.pattern == Pattern::broadcast;
  const Trial trial(seat, call,
                    {.in_place = in_place, .summable = expected != Outcome::compressed});
  CHECK(calls_with(expected, [&] {
          CHECK(call_mpi(seat, trial, type, op, in_place, comm) == MPI_SUCCESS);
        }) == 1);
  trial.check();
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's.
void add_ints(void* from, void* to, int* count, MPI_Datatype* /*type*/) {
  for (int i = 0; i < *count; ++i) static_cast<int*>(to)[i] += static_cast<int*>(from)[i];
}

}  // namespace

TEST_CASE("large calls are compressed, and small ones go to MPI", "[compressed][insisted]") {
  const Seat seat;
  for (const Pattern pattern : patterns) {
    for (const bool in_place : {false, true}) {
      const int root = in_place ? 0 : seat.ranks - 1;
      check(seat, seat.call(pattern, ElementType::f32, large, ReduceOp::sum, root), MPI_FLOAT,
            MPI_SUM, Outcome::compressed, in_place);
      check(seat, seat.call(pattern, ElementType::i64, large, ReduceOp::min, root), MPI_LONG,
            MPI_MIN, Outcome::compressed, in_place);
      check(seat, seat.call(pattern, ElementType::f64, 100, ReduceOp::sum, root), MPI_DOUBLE,
            MPI_SUM, Outcome::small, in_place);
    }
  }
  check(seat, seat.call(Pattern::allgather, ElementType::bf16, large), MPI_SHORT, MPI_OP_NULL,
        Outcome::compressed);
  const dropin::Coded sent = dropin::own_figures().total().sent;
  CHECK(sent.wire_bytes < u64{sent.raw_bytes});
}

TEST_CASE("calls with a count for each rank are compressed, unless typed by rank or lopsided",
          "[compressed]") {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const Seat seat(comm);
  std::vector<int> counts;
  std::vector<int> places;
  for (int rank = 0; rank < seat.ranks; ++rank) {
    counts.push_back(static_cast<int>(large) + rank);
    places.push_back(2 * static_cast<int>(large) * (seat.ranks - 1 - rank));
  }
  const int own = counts.at(seat.rank);
  const std::vector<int> owns(counts.size(), own);
  const Bytes zeros(8 * large * counts.size());
  const Buffer input(seat.space, zeros);
  const Buffer output(seat.space, zeros);
  u8* const in = input.data();
  u8* const out = output.data();
  CHECK(calls_with(Outcome::compressed, [&] {
          MPI_Reduce_scatter(in, out, counts.data(), MPI_INT, MPI_SUM, comm);
          MPI_Allgatherv(in, own, MPI_INT, out, counts.data(), places.data(), MPI_INT, comm);
          MPI_Gatherv(in, own, MPI_INT, out, counts.data(), places.data(), MPI_INT, 1, comm);
          MPI_Scatterv(in, counts.data(), places.data(), MPI_INT, out, own, MPI_INT, 1, comm);
          MPI_Alltoallv(in, owns.data(), places.data(), MPI_INT, out, counts.data(), places.data(),
                        MPI_INT, comm);
        }) == 5);

  const std::vector<MPI_Datatype> types(counts.size(), MPI_BYTE);
  CHECK(calls_with(Outcome::unserved, [&] {
          MPI_Alltoallw(in, owns.data(), places.data(), types.data(), out, counts.data(),
                        places.data(), types.data(), comm);
        }) == 1);

  std::ranges::fill(counts, 1);
  counts.front() = large;
  CHECK(calls_with(seat.ranks > 2 ? Outcome::unserved : Outcome::compressed, [&] {
          MPI_Allgatherv(in, counts.at(seat.rank), MPI_INT, out, counts.data(), places.data(),
                         MPI_INT, comm);
        }) == 1);
  MPI_Comm_free(&comm);
}

TEST_CASE("non-blocking calls are counted with their bytes", "[compressed]") {
  std::vector<int> numbers(large, 1);
  const auto counted = [] {
    return u64{dropin::own_figures().total().of(Outcome::non_blocking).bytes};
  };
  const u64 before = counted();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, numbers.data(), large, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(counted() - before == large * sizeof(int));
  CHECK(numbers.back() == Seat().ranks);
}

TEST_CASE("calls that are only observed go to MPI", "[observed]") {
  const Seat seat;
  const Bytes data = support::tensor_like(ElementType::f32, large, 1);
  Bytes maxima(data.size());
  for (int turn = 0; turn < 5; ++turn) {
    CHECK(calls_with(Outcome::observed, [&] {
            MPI_Allreduce(data.data(), maxima.data(), large, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
          }) == 1);
    CHECK(difference(maxima, data) == "");
  }
}

TEST_CASE("operators and types that are not served go to MPI, on all ranks", "[compressed]") {
  const Seat seat;
  MPI_Op own_sum = MPI_OP_NULL;
  MPI_Op_create(add_ints, 1, &own_sum);
  check(seat, seat.call(Pattern::allreduce, ElementType::i32, large), MPI_INT, own_sum,
        Outcome::unserved, true);
  MPI_Op_free(&own_sum);

  // One rank alone takes the numbers into every other element, with a derived type.
  const Bytes numbers = varied_data(ElementType::i32, large, 1);
  Bytes expected = seat.rank == 1 ? Bytes(8 * large, 7) : numbers;
  const Guarded buffer(seat.space, seat.rank == 0 ? numbers : Bytes(expected.size(), 7));
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_vector(large, 1, 2, MPI_INT, &spaced);
  MPI_Type_commit(&spaced);
  CHECK(calls_with(Outcome::unserved, [&] {
          MPI_Bcast(buffer.data(), seat.rank == 1 ? 1 : large, seat.rank == 1 ? spaced : MPI_INT, 0,
                    MPI_COMM_WORLD);
        }) == 1);
  MPI_Type_free(&spaced);
  for (size_t i = 0; seat.rank == 1 && i < large; ++i)
    std::memcpy(&expected[8 * i], &numbers[4 * i], 4);
  CHECK(difference(buffer.read(), expected) == "");

  const Buffer blocks(seat.space, Bytes(4 * large * seat.hosts.size(), static_cast<u8>(seat.rank)));
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, blocks.data(), large, MPI_INT, MPI_COMM_WORLD);
  CHECK(blocks.read(4 * large * seat.left(), 4 * large) ==
        Bytes(4 * large, static_cast<u8>(seat.left())));
}

TEST_CASE("other communicators come and go, and MPI's own errors stay MPI's", "[compressed]") {
  for (int turn = 0; turn < 3; ++turn) {
    MPI_Comm reversed = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -Seat::own_rank(), &reversed);
    MPI_Comm_set_errhandler(reversed, MPI_ERRORS_RETURN);
    const Seat seat(reversed);
    check(seat, seat.call(Pattern::allreduce, ElementType::f32, large), MPI_FLOAT, MPI_SUM,
          Outcome::compressed, false, reversed);
    int number = 0;
    CHECK(MPI_Bcast(&number, -1, MPI_INT, 0, reversed) == MPI_ERR_COUNT);
    CHECK(MPI_Bcast(&number, 1, MPI_INT, seat.ranks, reversed) == MPI_ERR_ROOT);
    MPI_Comm_free(&reversed);
  }
}

TEST_CASE("a communicator of one rank goes to MPI", "[compressed][alone]") {
  const Seat alone(MPI_COMM_SELF);
  check(alone, alone.call(Pattern::allreduce, ElementType::f32, large), MPI_FLOAT, MPI_SUM,
        Outcome::one_rank, false, MPI_COMM_SELF);
}

TEST_CASE("a compressed call keeps MPI's other transfers going", "[compressed]") {
  const Seat seat;
  Bytes message(8 * mib, static_cast<u8>(seat.rank));
  MPI_Request request = MPI_REQUEST_NULL;
  const auto bytes = static_cast<int>(message.size());
  if (seat.rank == 0) MPI_Irecv(message.data(), bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
  if (seat.rank == 1) MPI_Ssend(message.data(), bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  check(seat, seat.call(Pattern::allreduce, ElementType::f32, large), MPI_FLOAT, MPI_SUM,
        Outcome::compressed);
  MPI_Wait(&request, MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
  if (seat.rank == 0) CHECK(message.back() == 1);
}

TEST_CASE("host buffers of one machine go to MPI", "[one-machine][device]") {
  Seat seat;
  seat.space = MemorySpace::host;
  for (const Pattern pattern : patterns) {
    check(seat, seat.call(pattern, ElementType::f32, large), MPI_FLOAT, MPI_SUM,
          Outcome::one_machine);
  }
}

TEST_CASE("device buffers can follow host buffers on one communicator", "[compressed]") {
  MPI_Comm fresh = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
  Seat seat(fresh);
  const bool one_machine = seat.hosts.front() == seat.hosts.back();
  for (const MemorySpace space : {MemorySpace::host, seat.space, MemorySpace::host}) {
    seat.space = space;
    check(seat, seat.call(Pattern::allreduce, ElementType::f32, large), MPI_FLOAT, MPI_SUM,
          one_machine && space == MemorySpace::host ? Outcome::one_machine : Outcome::compressed,
          false, fresh);
  }
  MPI_Comm_free(&fresh);
}

TEST_CASE("host buffers go to MPI on a network that outruns the CPU", "[fast]") {
  const Seat seat;
  check(seat, seat.call(Pattern::allreduce, ElementType::f32, large), MPI_FLOAT, MPI_SUM,
        Outcome::fast_link);
}

}  // namespace venturi::test

int main(int argc, char** argv) {
  return venturi::test::run_on_ranks(argc, argv, MPI_THREAD_SINGLE);
}
