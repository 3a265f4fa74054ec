// Runs a rank's steps of one program after another.
#pragma once

#include "base/cuda.hpp"
#include "tests/differential/nccl_calls.hpp"
#include "tests/differential/nccl_watchdog.hpp"

namespace venturi::differential {

inline constexpr int no_gpu = -1;

class Runner {
 public:
  /// Allocates all that programs need, and loads its kernels: either may wait for the whole device.
  Runner(int rank, int device, size_t arena_bytes, std::vector<u64> hosts, Watchdog& watchdog);

  /// Returns what `Arena::check` says of the first wrong turn. A call that fails ends the job.
  std::string run(const Program& program, const Digests* stock, Digests& digests);

  /// For a job that is ending. Any thread may call it.
  void abort_all();

 private:
  struct DestroyGraph {
    void operator()(cudaGraphExec_t graph) const noexcept { cudaGraphExecDestroy(graph); }
  };

  [[nodiscard]] bool on_device() const { return device_ != no_gpu; }
  [[nodiscard]] MemorySpace space() const {
    return on_device() ? MemorySpace::device : MemorySpace::host;
  }
  [[nodiscard]] cudaStream_t stream(int number) const { return streams_.at(number).get(); }

  void use_device() const;
  void enter(const std::string& place);
  void capture_graphs();
  void run_threads();
  void run_thread(int thread);
  void run_step(int thread, const Steps& steps, size_t index, const char* owner, int number);
  void run_calls(const Step& step);
  void run_on_communicator(const Step& step);
  void abort_waiting(int number);
  void copy(const Region& to, const Region& from, int stream_number) const;
  void synchronize(int stream_number) const;

  int rank_;
  int device_;
  Watchdog& watchdog_;
  Arena arena_;
  support::Buffer scratch_;
  std::array<Stream, stream_count> streams_;
  std::array<std::atomic<ncclComm_t>, 8> comms_{};
  std::vector<std::unique_ptr<CUgraphExec_st, DestroyGraph>> graphs_;
  const Program* program_ = nullptr;
};

}  // namespace venturi::differential
