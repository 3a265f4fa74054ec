#include "dropin/mpi/contest.hpp"

#include "dropin/mpi/buffers.hpp"
#include "dropin/mpi/choice.hpp"

namespace venturi::dropin {
namespace {

using enum OperationKind;

int call_mpi(const Signature& signature, const void* input, void* output, MPI_Comm comm,
             int ranks) {
  const auto count = static_cast<int>(signature.count);
  switch (signature.kind) {
    case allreduce: return PMPI_Allreduce(input, output, count, MPI_FLOAT, MPI_MAX, comm);
    case reduce: return PMPI_Reduce(input, output, count, MPI_FLOAT, MPI_MAX, 0, comm);
    case broadcast: return PMPI_Bcast(output, count, MPI_FLOAT, 0, comm);
    case allgather: return PMPI_Allgather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, comm);
    case reducescatter: {
      const std::vector<int> counts(static_cast<size_t>(ranks), count);
      return PMPI_Reduce_scatter(input, output, counts.data(), MPI_FLOAT, MPI_MAX, comm);
    }
    default: return PMPI_Alltoall(input, count, MPI_FLOAT, output, count, MPI_FLOAT, comm);
  }
}

/// As a forwarded call is run.
void run_by_mpi(const Operation& operation, MPI_Comm comm) {
  const OperationKind kind = operation.signature.kind;
  const auto count = static_cast<MPI_Count>(operation.signature.count);
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &ranks);
  const int inputs = kind == alltoall || kind == reducescatter ? ranks : kind == broadcast ? 0 : 1;
  const int outputs = kind == alltoall || kind == allgather ? ranks
                      : kind == reduce && rank != 0         ? 0
                                                            : 1;
  const HostCopy input({operation.input.data, count, MPI_FLOAT, inputs});
  const HostCopy output({operation.output.data, count, MPI_FLOAT, outputs});
  check_handled(call_mpi(operation.signature, input.start(), output.start(), comm, ranks));
  output.write_back();
}

}  // namespace

Contest contest_with_mpi(MPI_Comm comm) {
  static constexpr std::array kinds = {allreduce, allgather, broadcast,
                                       reduce,    alltoall,  reducescatter};
  return {.stock =
              [comm](std::span<const Operation> group, size_t repeats) {
                for (size_t call = 0; call < repeats; ++call) run_by_mpi(group.front(), comm);
              },
          .type = ElementType::f32,
          .kinds = kinds,
          .least_bytes = 256 * kib,
          .has_work_beside = [](OperationKind) { return true; },
          .beside_ours = [comm](auto) { static_cast<void>(Vote{}.merged(comm)); }};
}

std::string mpi_release() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  PMPI_Get_library_version(text.data(), &length);
  std::string line = text.data();
  line.resize(std::min(line.find_first_of(",\n"), line.size()));
  std::ranges::replace(line, '\t', ' ');
  return line;
}

}  // namespace venturi::dropin
