// Each rank has some rows of a table on its GPU, and gathers all rows: first without compression,
// then with it. Run it under mpirun.
#include <cstdio>
#include <cstdlib>
#include <venturi_mpi.hpp>

#include "gpu.hpp"

namespace {

constexpr size_t rows_each = 1 << 22;

struct Table {
  std::vector<int64_t> keys;
  std::vector<double> prices;
};

Table make_rows(size_t first, size_t count) {
  Table table;
  for (size_t row = first; row < first + count; ++row) {
    table.keys.push_back(static_cast<int64_t>(row / 4 * 7));
    table.prices.push_back(static_cast<double>(row * row % 99991) / 100);
  }
  return table;
}

bool gather_table(const char* codec) {
  venturiConfig_t config = venturi::default_config();
  config.codec = codec;
  const venturi::Communicator comm = venturi::from_mpi(MPI_COMM_WORLD, config);
  const Table own = make_rows(comm.rank() * rows_each, rows_each);
  const Table whole = make_rows(0, comm.ranks() * rows_each);
  const DeviceArray keys(own.keys);
  const DeviceArray prices(own.prices);
  const DeviceArray<int64_t> all_keys(whole.keys.size());
  const DeviceArray<double> all_prices(whole.prices.size());

  const auto gather = [&] {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    venturi::group([&] {
      comm.all_gather(keys.data(), all_keys.data(), rows_each);
      comm.all_gather(prices.data(), all_prices.data(), rows_each);
    });
    check(cudaStreamSynchronize(nullptr));
    comm.check_async_error();
    return MPI_Wtime() - start;
  };
  gather();  // To warm up.
  const venturiStats_t once = comm.stats();
  const double seconds = gather();

  const bool right = all_keys.to_host() == whole.keys && all_prices.to_host() == whole.prices;
  std::printf("rank %d, codec %s: %s in %.2f ms; %zu bytes crossed the %s link as %zu\n",
              comm.rank(), codec, right ? "exact" : "WRONG", seconds * 1e3, size_t{once.rawBytes},
              once.link, size_t{once.wireBytes});
  return right;
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  take_gpu(rank);
  const bool plain_is_right = gather_table("none");
  const bool compressed_is_right = gather_table("auto");
  MPI_Finalize();
  return plain_is_right && compressed_is_right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}
