// Compares the MPI drop-in with the stock library, on host buffers. The argument is a raw array of
// f32.
#include <mpi.h>

#include <iostream>

#include "base/error.hpp"
#include "base/verdict.hpp"
#include "tools/bench/dropin/comparison.hpp"

namespace venturi::bench {
namespace {

constexpr size_t most_bytes = 64 * mib;

void call(bool ours, std::string_view name, u8* in, u8* out, size_t bytes, MPI_Comm comm) {
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  const auto count = static_cast<int>(bytes / sizeof(float));
  const int each = count / ranks;
  if (name == "allreduce")
    (ours ? MPI_Allreduce : PMPI_Allreduce)(in, out, count, MPI_FLOAT, MPI_SUM, comm);
  if (name == "allgather")
    (ours ? MPI_Allgather : PMPI_Allgather)(in, each, MPI_FLOAT, out, each, MPI_FLOAT, comm);
  if (name == "alltoall")
    (ours ? MPI_Alltoall : PMPI_Alltoall)(in, each, MPI_FLOAT, out, each, MPI_FLOAT, comm);
  if (name == "broadcast") (ours ? MPI_Bcast : PMPI_Bcast)(in, count, MPI_FLOAT, 0, comm);
}

void run(const std::string& path) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const auto most_of_all = [](double own) {
    PMPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return own;
  };
  const Comparison comparison{most_of_all, rank == 0};
  std::vector<u8> input = repeated_data(path, most_bytes, rank);
  std::vector<u8> output(most_bytes);
  for (const bool ours : {false, true}) {
    const Usage before = Usage::now();
    for (int i = 0; i < 40; ++i) {
      MPI_Comm comm = MPI_COMM_NULL;
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);
      call(ours, "allreduce", input.data(), output.data(), 8 * mib, comm);
    }
    comparison.print(concat("40 communicators ", ours ? "ours" : "stock", "\tresident_mib=",
                            most_of_all(Usage::now().since(before).resident_mib)));
  }
  for (const bool is_random : {false, true}) {
    if (is_random) input = repeated_data("", most_bytes, rank);
    for (const char* name : {"allreduce", "allgather", "alltoall", "broadcast"}) {
      for (size_t bytes = kib; bytes <= most_bytes; bytes *= 4) {
        comparison.compare(
            concat(is_random ? "random " : "tensor ", name, ' ', size_to_text(bytes)),
            [&](bool ours, size_t repeats) {
              for (size_t i = 0; i < repeats; ++i)
                call(ours, name, input.data(), output.data(), bytes, MPI_COMM_WORLD);
            });
      }
    }
  }
}

}  // namespace
}  // namespace venturi::bench

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  venturi::bench::run(argc > 1 ? argv[1] : "a file of f32, which is the argument");
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
