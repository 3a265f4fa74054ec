// Rank 0 trains a linear model, and after each step the other ranks get its bf16 weights as a
// delta. One of them loses its copy on the way, and needs to do nothing about it. Run it under
// mpirun. It needs no GPU; with device buffers the calls are the same.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>
#include <venturi_mpi.hpp>

namespace {

constexpr size_t inputs = 1024;
constexpr size_t outputs = 512;
constexpr int steps = 40;

using Bf16Weights = std::vector<uint16_t>;

/// Fine-tunes f32 weights towards a teacher's, by gradient descent on the squared error.
class Trainer {
 public:
  Trainer() {
    for (size_t i = 0; i < weights_.size(); ++i) {
      weights_[i] = 0.02F * normal_(random_);
      teacher_[i] = weights_[i] + 0.002F * normal_(random_);
    }
  }

  void step() {
    constexpr float learning_rate = 5e-6F;
    std::vector<float> sample(inputs);
    std::generate(sample.begin(), sample.end(), [&] { return normal_(random_); });
    for (size_t row = 0; row < weights_.size(); row += inputs) {
      const float error = std::inner_product(sample.begin(), sample.end(), &weights_[row], 0.0F) -
                          std::inner_product(sample.begin(), sample.end(), &teacher_[row], 0.0F);
      for (size_t i = 0; i < inputs; ++i) weights_[row + i] -= learning_rate * error * sample[i];
    }
  }

  void copy_to(Bf16Weights& copy) const {
    for (size_t i = 0; i < weights_.size(); ++i) {
      uint32_t bits = 0;
      std::memcpy(&bits, &weights_[i], sizeof(bits));
      copy[i] = static_cast<uint16_t>((bits + 0x8000) >> 16);
    }
  }

 private:
  std::mt19937 random_{1};
  std::normal_distribution<float> normal_;
  std::vector<float> weights_ = std::vector<float>(inputs * outputs);
  std::vector<float> teacher_ = weights_;
};

bool train_and_sync() {
  venturiConfig_t config = venturi::default_config();
  config.memory = "host";
  const venturi::Communicator comm = venturi::from_mpi(MPI_COMM_WORLD, config);
  Trainer trainer;
  Bf16Weights fresh(inputs * outputs);
  Bf16Weights shared(fresh.size());  // What all ranks have, and so the base of the next step.
  for (int step = 0; step < steps; ++step) {
    if (comm.rank() == 0) {
      trainer.step();
      trainer.copy_to(fresh);
    }
    if (comm.rank() == 1 && step == steps / 2) std::fill(shared.begin(), shared.end(), 0);
    venturi::check(venturiBroadcastDelta(fresh.data(), shared.data(), shared.data(), shared.size(),
                                         venturiBfloat16, 0, comm.get(), nullptr));
  }

  MPI_Bcast(fresh.data(), static_cast<int>(fresh.size()), MPI_UINT16_T, 0, MPI_COMM_WORLD);
  const venturiStats_t stats = comm.stats();
  std::printf("rank %d: %s after %d steps", comm.rank(), shared == fresh ? "exact" : "WRONG",
              steps);
  if (stats.rawBytes > 0) {
    std::printf("; with %zu%% as deltas, %zu bytes crossed the %s link as %zu",
                size_t{100 * stats.deltaBytes / stats.rawBytes}, size_t{stats.rawBytes}, stats.link,
                size_t{stats.wireBytes});
  }
  std::printf("\n");
  return shared == fresh;
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  const bool right = train_and_sync();
  MPI_Finalize();
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}
