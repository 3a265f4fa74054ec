// Heat spreads over a periodic grid, of which each rank has a band of rows. The rows at a band's
// edges travel on one stream while another updates the rows that do not need them. Run it under
// mpirun.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <venturi_mpi.hpp>

#include "gpu.hpp"

namespace {

constexpr size_t width = 1 << 16;
constexpr size_t rows = 64;  // A band's. Its rows 0 and rows + 1 are the halos.
constexpr int steps = 10;

__host__ __device__ float next_value(const float* above, const float* row, const float* below,
                                     size_t x) {
  return (above[x] + below[x] + row[(x + 1) % width] + row[(x + width - 1) % width]) / 4;
}

__global__ void update(const float* band, float* next, size_t first_row) {
  const size_t start = (first_row + blockIdx.y) * width;
  const size_t x = blockIdx.x * blockDim.x + threadIdx.x;
  next[start + x] = next_value(band + start - width, band + start, band + start + width, x);
}

void update_rows(const float* band, float* next, size_t first, unsigned count,
                 cudaStream_t stream) {
  update<<<dim3(width / 256, count), 256, 0, stream>>>(band, next, first);
  check(cudaGetLastError());
}

/// `start` has this rank's rows, and so has the result.
std::vector<float> run_on_gpus(const venturi::Communicator& comm, const float* start) {
  std::vector<float> values((rows + 2) * width);
  std::copy_n(start, rows * width, &values[width]);
  DeviceArray band(values);
  DeviceArray<float> next(values.size());
  const int up = (comm.rank() + comm.ranks() - 1) % comm.ranks();
  const int down = (comm.rank() + 1) % comm.ranks();
  cudaStream_t edges = nullptr;
  cudaStream_t inside = nullptr;
  check(cudaStreamCreate(&edges));
  check(cudaStreamCreate(&inside));

  for (int step = 0; step < steps; ++step) {
    venturi::group([&] {
      comm.send(band.data() + width, width, up, edges);
      comm.recv(band.data() + (rows + 1) * width, width, down, edges);
      comm.send(band.data() + rows * width, width, down, edges);
      comm.recv(band.data(), width, up, edges);
    });
    update_rows(band.data(), next.data(), 2, rows - 2, inside);
    update_rows(band.data(), next.data(), 1, 1, edges);
    update_rows(band.data(), next.data(), rows, 1, edges);
    check(cudaStreamSynchronize(edges));
    check(cudaStreamSynchronize(inside));
    comm.check_async_error();
    std::swap(band, next);
  }
  check(cudaStreamDestroy(edges));
  check(cudaStreamDestroy(inside));
  values = band.to_host();
  return {&values[width], &values[(rows + 1) * width]};
}

std::vector<float> run_on_cpu(std::vector<float> grid) {
  const size_t height = grid.size() / width;
  std::vector<float> next(grid.size());
  for (int step = 0; step < steps; ++step, grid.swap(next)) {
    const auto row = [&](size_t y) { return &grid[y % height * width]; };
    for (size_t y = 0; y < height; ++y) {
      for (size_t x = 0; x < width; ++x)
        next[y * width + x] = next_value(row(y + height - 1), row(y), row(y + 1), x);
    }
  }
  return grid;
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  take_gpu(rank);
  venturi::Communicator comm = venturi::from_mpi(MPI_COMM_WORLD);
  std::vector<float> grid(comm.ranks() * rows * width);
  for (size_t i = 0; i < grid.size(); ++i)
    grid[i] = static_cast<float>(300 + 20 * std::sin(static_cast<double>(i) / 1000));

  const size_t own = rank * rows * width;
  const std::vector<float> band = run_on_gpus(comm, &grid[own]);
  const bool right = std::equal(band.begin(), band.end(), &run_on_cpu(grid)[own]);
  const venturiStats_t stats = comm.stats();
  std::printf("rank %d: %s; %zu bytes crossed the %s link as %zu\n", rank,
              right ? "exact" : "WRONG", size_t{stats.rawBytes}, stats.link,
              size_t{stats.wireBytes});
  comm.destroy();
  MPI_Finalize();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}
