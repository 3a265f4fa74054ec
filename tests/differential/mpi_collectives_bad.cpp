// Generates a collective that MPI refuses, and runs it.
#include "tests/differential/mpi_collectives_calls.hpp"
#include "tests/differential/mpi_step.hpp"

namespace venturi::test {
namespace collectives {
namespace {

using enum Function;

struct Fault {
  const char* name;
  std::vector<Function> functions;  ///< Those in which every rank's MPI finds it.
  void (*commit)(Arguments&);
};

const std::vector<Fault>& faults() {
  // MPICH 4.0 does not check the count of a reduction.
  static const std::vector<Fault> all = {
      {"a negative count",
       {allgather, alltoall, bcast, gather, scatter, gatherv, scatterv, allgatherv},
       [](Arguments& call) { call.in.count = call.out.count = -1; }},
      {"a negative count in an array",
       {alltoallv, alltoallw},
       [](Arguments& call) { call.in.counts.back() = call.out.counts.back() = -1; }},
      {"no type",
       {allreduce, reduce, reduce_scatter, reduce_scatter_block, bcast, allgather, allgatherv,
        alltoall, alltoallv, alltoallw, gather, gatherv, scatter, scatterv},
       [](Arguments& call) { call.in.type = call.out.type = MPI_DATATYPE_NULL; }},
      {"a bad root",
       {reduce, bcast, gather, gatherv, scatter, scatterv},
       [](Arguments& call) { MPI_Comm_size(call.comm, &call.root); }},
      {"no operator",
       {allreduce, reduce_scatter, reduce_scatter_block},
       [](Arguments& call) { call.op = MPI_OP_NULL; }},
      {"an operator for integers",
       {allreduce, reduce_scatter, reduce_scatter_block},
       [](Arguments& call) { call.op = MPI_BAND; }},
      {"one buffer for both", {allreduce}, [](Arguments& call) { call.in = call.out; }},
      {"an output in place",
       {allreduce, reduce_scatter, reduce_scatter_block, allgatherv, alltoallv},
       [](Arguments& call) { call.out.start = MPI_IN_PLACE; }},
#ifdef OPEN_MPI
      {"no counts",
       {reduce_scatter, alltoallv, alltoallw},
       [](Arguments& call) { call.out.counts = std::vector<int>(); }},
      {"no displacements",
       {allgatherv, alltoallv, alltoallw},
       [](Arguments& call) { call.out.places = std::vector<int>(); }},
#endif
  };
  return all;
}

void run_bad(Step& step, const Place& place) {
  if (place.between_groups) return;
  constexpr int count = 128 * kib / sizeof(float);
  std::vector<float> numbers(2 * static_cast<size_t>(count * place.ranks), 1);
  Side side{numbers.data(), count, MPI_FLOAT};
  for (int rank = 0; rank < place.ranks; ++rank) {
    side.counts.push_back(count);
    side.places.push_back(rank * count);
  }
  Arguments arguments{side, side, MPI_SUM, 0, place.comm};
  arguments.out.start = &numbers[numbers.size() / 2];
  const Fault fault = step.dice.pick(faults());
  const Function function = step.dice.pick(fault.functions);
  const auto form = static_cast<Form>(step.dice.below(2));
  fault.commit(arguments);
  step.write("does", concat(name_of(function), " with ", fault.name));
  step.write("gives", concat("code ", class_of(call(function, form, arguments))));
}

}  // namespace
}  // namespace collectives

void run_bad_collective(Step step, const Place& place) { collectives::run_bad(step, place); }

}  // namespace venturi::test
