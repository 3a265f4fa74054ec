#include "tools/bench/workbench.hpp"

#include "base/device.hpp"
#include "base/error.hpp"
#include "base/waiting.hpp"
#include "codec/cpu/codec.hpp"
#include "tools/support/memory_flag.hpp"
#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#include "codec/gpu/codec.hpp"
#include "tools/support/buffer.hpp"
#include "tools/support/busy.hpp"
#endif

namespace venturi::bench {

#if VENTURI_WITH_CUDA
namespace {

class GpuCopier final : public Copier {
 public:
  explicit GpuCopier(size_t tickets) : done_(tickets) {
    for (Event& event : done_) event = make_event();
  }

  void start(size_t ticket, u8* to, const u8* from, size_t bytes) override {
    VENTURI_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()));
    VENTURI_CUDA(cudaEventRecord(done_[ticket].get(), stream_.get()));
  }

  bool is_done(size_t ticket) override { return has_passed(done_[ticket]); }

 private:
  Stream stream_ = make_stream();
  std::vector<Event> done_;
};

class GpuWorkbench final : public Workbench {
 public:
  [[nodiscard]] MemorySpace space() const override { return MemorySpace::device; }
  [[nodiscard]] CUstream_st* stream() const override { return stream_.get(); }

  [[nodiscard]] std::string name() const override {
    cudaDeviceProp properties{};
    VENTURI_CUDA(cudaGetDeviceProperties(&properties, find_devices().current));
    return properties.name;
  }

  [[nodiscard]] size_t free_device_bytes() const override {
    size_t free = 0;
    size_t total = 0;
    VENTURI_CUDA(cudaMemGetInfo(&free, &total));
    return free;
  }

  void finish() override { VENTURI_CUDA(cudaStreamSynchronize(stream())); }

  void keep_busy(double seconds) override { support::keep_busy(stream(), seconds); }

  std::unique_ptr<Copier> make_copier(size_t tickets) override {
    return std::make_unique<GpuCopier>(tickets);
  }

  double seconds_of(const std::function<void()>& enqueue) override {
    VENTURI_CUDA(cudaEventRecord(start_.get(), stream()));
    enqueue();
    VENTURI_CUDA(cudaEventRecord(stop_.get(), stream()));
    finish();
    float milliseconds = 0;
    VENTURI_CUDA(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()));
    return milliseconds / 1e3;
  }

  void copy(u8* to, const u8* from, size_t bytes) override {
    VENTURI_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream()));
  }

  void run(const codec::Job& job) override { launcher_.launch(job, on_device()); }

  size_t last_frame_bytes() override {
    finish();
    const auto outcome = load<codec::gpu::Outcome>(outcome_.read().data());
    codec::throw_if_faulty(outcome.fault);
    return outcome.frame_bytes;
  }

 private:
  [[nodiscard]] codec::gpu::Outcome* on_device() const {
    return reinterpret_cast<codec::gpu::Outcome*>(outcome_.data());
  }

  Stream stream_ = make_stream();
  Event start_ = make_event(cudaEventDefault);
  Event stop_ = make_event(cudaEventDefault);
  codec::gpu::Launcher launcher_{stream_.get()};
  support::Buffer outcome_{MemorySpace::device, support::Bytes(sizeof(codec::gpu::Outcome))};
};

}  // namespace
#endif

double Workbench::seconds_of(const std::function<void()>& enqueue) {
  const Deadline stopwatch(0);
  enqueue();
  return stopwatch.elapsed_seconds();
}

void Workbench::run(const codec::Job& job) { frame_bytes_ = codec::cpu::run(job); }

void take_own_gpu([[maybe_unused]] int rank_in_host) {
#if VENTURI_WITH_CUDA
  const int gpus = find_devices().count;
  if (gpus > 0) VENTURI_CUDA(cudaSetDevice(rank_in_host % gpus));
#endif
}

std::unique_ptr<Workbench> make_workbench(std::optional<MemorySpace> memory, int rank_in_host) {
  if (support::available_space(memory) == MemorySpace::host) return std::make_unique<Workbench>();
  take_own_gpu(rank_in_host);
#if VENTURI_WITH_CUDA
  return std::make_unique<GpuWorkbench>();
#else
  throw_no_cuda();
#endif
}

}  // namespace venturi::bench
