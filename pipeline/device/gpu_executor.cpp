#include "pipeline/device/gpu_executor.hpp"

#include <algorithm>
#include <map>

#include "base/cuda.hpp"
#include "base/trace.hpp"
#include "codec/catalog.hpp"
#include "pipeline/device/resident.hpp"

namespace venturi::device {

/// A communicator's kernels share its rings' counters, so each must follow the one before, from
/// whatever stream or graph. They are chained by one event. A graph waits for it and records it as
/// an external event, which takes effect at each launch of the graph.
class GpuExecutor {
 public:
  GpuExecutor(Fabric& fabric, SmLimits limits)
      : fabric_(fabric), limits_(limits), memory_(MemorySpace::device, sizeof(Workspace)) {
    const Endpoint endpoint = fabric.endpoint();
    codec_ = endpoint.codec;
    geometry_ = endpoint.geometry;
    VENTURI_CUDA(cudaMemsetAsync(memory_.data(), 0, memory_.size(), own_stream_.get()));
    VENTURI_CUDA(cudaMemcpyAsync(&workspace()->endpoint, &endpoint, sizeof(endpoint),
                                 cudaMemcpyHostToDevice, own_stream_.get()));
    kernel_.warm_up(workspace(), own_stream_.get());
    VENTURI_CUDA(cudaEventRecord(last_kernel_.get(), own_stream_.get()));
    VENTURI_CUDA(cudaStreamSynchronize(own_stream_.get()));
  }

  [[nodiscard]] bool is_idle() const {
    return cudaEventQuery(last_kernel_.get()) != cudaErrorNotReady;
  }

  [[nodiscard]] u64 clock_offset() const {
    return ResidentKernel::clock_offset(&fabric_.endpoint().dashboard->clock_reading,
                                        own_stream_.get());
  }

  static std::function<void()> launch(std::span<const Submission> submissions, bool alone) {
    std::vector<cudaStream_t> streams;
    for (const Submission& submission : submissions) {
      for (cudaStream_t stream : submission.batch->streams) add_stream(stream, streams);
    }
    const trace::Range range("launch");
    const u64 capture = common_capture(streams);
    ProgramBuilder program;
    bool all_schemes = false;
    for (const auto& [executor, batch] : submissions) {
      const u64 call = capture == 0 ? executor->fabric_.next_call() : 0;
      program.add(
          {&executor->workspace()->endpoint, call, static_cast<u32>(executor->geometry_.ranks),
           capture == 0 && executor->fabric_.is_traced()},
          *batch);
      all_schemes = all_schemes || executor->needs_all_schemes(*batch);
    }
    check_size(program);
    size_t max_sms = 0;
    for (const Submission& submission : submissions) {
      const SmLimits& limits = submission.executor->limits_;
      max_sms = std::max(max_sms, program.reduces() || all_schemes ? limits.heavy : limits.light);
    }

    // The first communicator lends its workspace, stream and event to the whole group.
    GpuExecutor& leader = *submissions.front().executor;
    const Stream& fork = capture == 0 ? leader.own_stream_ : leader.captured_stream_;
    cudaStream_t main = alone ? streams.front() : fork.get();
    for (cudaStream_t stream : streams) leader.order(stream, main);
    for (const Submission& submission : submissions) submission.executor->enter(main, capture);
    leader.kernel_.launch(leader.workspace(), program, all_schemes, max_sms, main);
    return [members = std::vector(submissions.begin(), submissions.end()), &leader, streams, main,
            capture] {
      for (const Submission& member : members) member.executor->leave(main, capture);
      for (cudaStream_t stream : streams) leader.order(main, stream);
    };
  }

 private:
  /// Within one graph, external events order nothing, so it has an event of its own for the chain.
  struct Capture {
    std::weak_ptr<void> graph;
    Event last_kernel;
  };

  [[nodiscard]] Workspace* workspace() const {
    return reinterpret_cast<Workspace*>(memory_.data());
  }

  [[nodiscard]] bool needs_all_schemes(const Batch& batch) const {
    const auto needs_them = [&](const Stage& stage) {
      const ElementType type = batch.operations[stage.operation].signature.type;
      const bool raw = codec_ == Codec::automatic && geometry_.leaves_raw(type, stage.bytes);
      return !raw && codec::needs_all_schemes(codec_, type);
    };
    return geometry_.verifies || std::ranges::any_of(batch.plan.lanes(), [&](const auto& lane) {
             return std::ranges::any_of(lane.second, needs_them);
           });
  }

  /// The id of the capture that all the streams are in, or 0 if they are in none.
  static u64 common_capture(std::span<const cudaStream_t> streams) {
    const u64 capture = capture_id(streams.front());
    for (cudaStream_t stream : streams.subspan(1)) {
      if (capture_id(stream) == capture) continue;
      throw Error(Status::invalid_usage,
                  "the streams of a group must all be captured into one graph, or none");
    }
    return capture;
  }

  static void check_size(const ProgramBuilder& program) {
    if (program.lanes() <= max_lanes && program.bytes() <= max_program_bytes) return;
    throw Error(Status::invalid_usage, "the group is too large for one kernel: its plan has ",
                program.lanes(), " lanes and ", program.bytes(), " bytes, and the limits are ",
                max_lanes, " and ", max_program_bytes);
  }

  /// Makes `later` wait for what `earlier` has so far.
  void order(cudaStream_t earlier, cudaStream_t later) const {
    if (earlier == later) return;
    VENTURI_CUDA(cudaEventRecord(scratch_event_.get(), earlier));
    VENTURI_CUDA(cudaStreamWaitEvent(later, scratch_event_.get()));
  }

  void enter(cudaStream_t stream, u64 capture) {
    if (capture == 0) {
      VENTURI_CUDA(cudaStreamWaitEvent(stream, last_kernel_.get()));
      fabric_.begin_call();
    } else if (const auto known = captures_.find(capture); known != captures_.end()) {
      VENTURI_CUDA(cudaStreamWaitEvent(stream, known->second.last_kernel.get()));
    } else {
      VENTURI_CUDA(cudaStreamWaitEvent(stream, last_kernel_.get(), cudaEventWaitExternal));
      const std::shared_ptr<void> token = fabric_.graph_token();
      attach_to_graph(stream, token);
      std::erase_if(captures_, [](const auto& entry) { return entry.second.graph.expired(); });
      captures_.emplace(capture, Capture{token, make_event()});
    }
  }

  void leave(cudaStream_t stream, u64 capture) {
    if (capture == 0) {
      VENTURI_CUDA(cudaEventRecord(last_kernel_.get(), stream));
      return;
    }
    VENTURI_CUDA(cudaEventRecordWithFlags(last_kernel_.get(), stream, cudaEventRecordExternal));
    VENTURI_CUDA(cudaEventRecord(captures_.at(capture).last_kernel.get(), stream));
  }

  Fabric& fabric_;
  Codec codec_;
  Geometry geometry_;
  SmLimits limits_;
  Block memory_;
  ResidentKernel kernel_;
  Stream own_stream_ = make_stream();
  Stream captured_stream_ = make_stream();  ///< A stream stays in a capture until that ends.
  Event scratch_event_ = make_event();
  Event last_kernel_ = make_event();
  std::map<u64, Capture> captures_;  ///< Several can be under way at once.
};

void GpuExecutorDelete::operator()(GpuExecutor* executor) const noexcept { delete executor; }

void load_kernels() { static_cast<void>(ResidentKernel()); }

GpuExecutorPointer make_gpu_executor(Fabric& fabric, SmLimits limits) {
  return GpuExecutorPointer(new GpuExecutor(fabric, limits));
}

bool is_idle(const GpuExecutor& executor) { return executor.is_idle(); }

u64 clock_offset(const GpuExecutor& executor) { return executor.clock_offset(); }

std::function<void()> launch_resident(std::span<const Submission> submissions, bool alone) {
  return GpuExecutor::launch(submissions, alone);
}

}  // namespace venturi::device
