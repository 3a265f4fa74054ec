// Compares the MPI drop-in with the stock library, on host buffers. The arguments are a raw array
// of f32, or of i64 if its name ends so, and optionally the one collective and size to time.
#include <mpi.h>

#include <iostream>
#include <span>

#include "base/error.hpp"
#include "base/parse.hpp"
#include "base/verdict.hpp"
#include "tools/bench/dropin/comparison.hpp"

namespace venturi::bench {
namespace {

constexpr size_t most_bytes = 64 * mib;

constexpr std::array<std::string_view, 12> collectives = {
    "allreduce",  "allgather", "alltoall", "broadcast", "reducescatter", "reducescatterv",
    "allgatherv", "alltoallv", "gather",   "gatherv",   "scatter",       "scatterv"};

/// A message, whose `v` forms have equal parts.
class Message {
 public:
  Message(MPI_Datatype type, size_t bytes, MPI_Comm comm) : type_(type), comm_(comm) {
    int ranks = 0;
    int size = 0;
    MPI_Comm_size(comm, &ranks);
    MPI_Type_size(type, &size);
    count_ = static_cast<int>(bytes) / size;
    each_ = count_ / ranks;
    counts_.assign(static_cast<size_t>(ranks), each_);
    for (int rank = 0; rank < ranks; ++rank) places_.push_back(rank * each_);
  }

  void call(bool ours, std::string_view name, u8* in, u8* out) const {
    const int* const counts = counts_.data();
    const int* const places = places_.data();
    if (name == "allreduce") {
      (ours ? MPI_Allreduce : PMPI_Allreduce)(in, out, count_, type_, MPI_SUM, comm_);
    } else if (name == "allgather") {
      (ours ? MPI_Allgather : PMPI_Allgather)(in, each_, type_, out, each_, type_, comm_);
    } else if (name == "alltoall") {
      (ours ? MPI_Alltoall : PMPI_Alltoall)(in, each_, type_, out, each_, type_, comm_);
    } else if (name == "broadcast") {
      (ours ? MPI_Bcast : PMPI_Bcast)(in, count_, type_, 0, comm_);
    } else if (name == "reducescatter") {
      (ours ? MPI_Reduce_scatter_block : PMPI_Reduce_scatter_block)(in, out, each_, type_, MPI_SUM,
                                                                    comm_);
    } else if (name == "reducescatterv") {
      (ours ? MPI_Reduce_scatter : PMPI_Reduce_scatter)(in, out, counts, type_, MPI_SUM, comm_);
    } else if (name == "allgatherv") {
      (ours ? MPI_Allgatherv : PMPI_Allgatherv)(in, each_, type_, out, counts, places, type_,
                                                comm_);
    } else if (name == "alltoallv") {
      (ours ? MPI_Alltoallv : PMPI_Alltoallv)(in, counts, places, type_, out, counts, places, type_,
                                              comm_);
    } else if (name == "gather") {
      (ours ? MPI_Gather : PMPI_Gather)(in, each_, type_, out, each_, type_, 0, comm_);
    } else if (name == "gatherv") {
      (ours ? MPI_Gatherv : PMPI_Gatherv)(in, each_, type_, out, counts, places, type_, 0, comm_);
    } else if (name == "scatter") {
      (ours ? MPI_Scatter : PMPI_Scatter)(in, each_, type_, out, each_, type_, 0, comm_);
    } else if (name == "scatterv") {
      (ours ? MPI_Scatterv : PMPI_Scatterv)(in, counts, places, type_, out, each_, type_, 0, comm_);
    } else {
      throw Error(Status::invalid_argument, "there is no collective '", name, "'");
    }
  }

 private:
  MPI_Datatype type_;
  MPI_Comm comm_;
  int count_ = 0;
  int each_ = 0;
  std::vector<int> counts_;
  std::vector<int> places_;
};

void run(std::span<char*> arguments) {
  if (arguments.size() != 1 && arguments.size() != 3)
    throw Error(Status::invalid_argument, "usage: venturi_mpi_bench FILE [COLLECTIVE BYTES]");
  const std::string path = arguments[0];
  MPI_Datatype type = path.ends_with(".i64") ? MPI_INT64_T : MPI_FLOAT;
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const auto most_of_all = [](double own) {
    PMPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return own;
  };
  const Comparison comparison{most_of_all, rank == 0};
  std::vector<u8> input = repeated_data(path, most_bytes, rank);
  std::vector<u8> output(most_bytes);
  const auto compare = [&](const char* data, std::string_view name, size_t bytes) {
    const Message message(type, bytes, MPI_COMM_WORLD);
    comparison.compare(concat(data, ' ', name, ' ', size_to_text(bytes)),
                       [&](bool ours, size_t repeats) {
                         for (size_t i = 0; i < repeats; ++i)
                           message.call(ours, name, input.data(), output.data());
                       });
  };
  if (arguments.size() == 3) {
    const size_t bytes = parse_bytes("BYTES", arguments[2]);
    if (bytes > most_bytes) throw Error(Status::invalid_argument, "BYTES is above 64M");
    // The first call may hold a trial.
    Message(type, bytes, MPI_COMM_WORLD).call(true, arguments[1], input.data(), output.data());
    return compare("tensor", arguments[1], bytes);
  }
  for (const bool ours : {false, true}) {
    const Usage before = Usage::now();
    for (int i = 0; i < 40; ++i) {
      MPI_Comm comm = MPI_COMM_NULL;
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);
      Message(type, 8 * mib, comm).call(ours, "allreduce", input.data(), output.data());
    }
    comparison.print(concat("40 communicators ", ours ? "ours" : "stock", "\tresident_mib=",
                            most_of_all(Usage::now().since(before).resident_mib)));
  }
  for (const bool is_random : {false, true}) {
    if (is_random) input = repeated_data("", most_bytes, rank);
    for (const std::string_view name : collectives) {
      for (size_t bytes = kib; bytes <= most_bytes; bytes *= 4)
        compare(is_random ? "random" : "tensor", name, bytes);
    }
  }
}

}  // namespace
}  // namespace venturi::bench

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  venturi::bench::run({argv + 1, argv + argc});
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
