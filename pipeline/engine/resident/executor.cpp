#include "pipeline/engine/resident/executor.hpp"

#include <algorithm>
#include <bit>

#include "base/trace.hpp"
#include "codec/catalog.hpp"
#include "pipeline/engine/resident/call_order.hpp"
#include "pipeline/engine/resident/shared_gpu.hpp"

namespace venturi::engine {
namespace {

class CudaExecutor final : public ResidentExecutor {
 public:
  CudaExecutor(Connections& connections, SmLimits limits)
      : connections_(connections),
        limits_(limits),
        memory_(MemorySpace::device, Workspace::bytes_for(connections.endpoint().geometry)) {
    const Endpoint& endpoint = connections.endpoint();
    const WaitingBudget budget = gpu_.budget_within(limits.waiting);
    codec_ = endpoint.codec;
    geometry_ = endpoint.geometry;
    cudaStream_t stream = order_.own_stream();
    VENTURI_CUDA(cudaMemsetAsync(memory_.data(), 0, memory_.size(), stream));
    VENTURI_CUDA(cudaMemcpyAsync(&workspace()->endpoint, &endpoint,
                                 Endpoint::bytes_for(geometry_.peers()), cudaMemcpyHostToDevice,
                                 stream));
    VENTURI_CUDA(cudaMemcpyAsync(&workspace()->budget, &budget, sizeof(budget),
                                 cudaMemcpyHostToDevice, stream));
    gpu_.kernel().warm_up(workspace(), stream);
    VENTURI_CUDA(cudaStreamSynchronize(stream));
  }

  [[nodiscard]] bool is_idle() const override { return order_.is_idle(); }

  [[nodiscard]] u64 clock_offset() const override {
    return ResidentKernel::clock_offset(&connections_.endpoint().status->clock_reading,
                                        order_.own_stream());
  }

  void launch(const Batch& batch, Launch& launch) override {
    const trace::Range range("launch");
    launch.forks = launch.forks && !batch.operations.empty();
    cudaStream_t stream = order_.begin(launch);
    if (batch.operations.empty()) return;

    const bool is_eager = launch.capture == 0;
    const u64 call = is_eager ? connections_.next_call() : replayed_call;
    const ProgramBuilder builder({&workspace()->endpoint, call, static_cast<u32>(geometry_.peers()),
                                  is_eager && connections_.is_traced()},
                                 batch);
    const std::vector<u64> words = builder.build();
    std::span<const u64> program = words;
    if (program.size_bytes() > max_program_bytes)
      program = keep(program, is_eager ? call : 0, stream);
    if (is_eager) {
      connections_.begin_call();
    } else {
      count_in_graph(launch.capture, stream);
    }
    const bool has_mirrors = connections_.endpoint().keeps_history && builder.has_feeds();
    const Repertoire repertoire = has_mirrors ? Repertoire::deltas : repertoire_for(batch);
    const bool is_heavy = builder.reduces() || repertoire == Repertoire::schemes;
    const size_t sms = repertoire == Repertoire::deltas ? limits_.deltas
                       : is_heavy                       ? limits_.heavy
                                                        : limits_.light;
    gpu_.kernel().launch(repertoire, workspace(), program, builder.tiles(), sms, stream);
    order_.resume(launch);
  }

  void join(const Launch& launch) override { order_.join(launch); }
  bool enter_eagerly(cudaStream_t stream) override { return order_.enter_eagerly(stream); }
  void leave_eagerly(cudaStream_t stream) override { order_.leave_eagerly(stream); }

 private:
  /// A program that the workspace cannot hold, which the kernel reads from pinned memory. Freeing
  /// that would wait for all kernels, so it serves later programs.
  struct LongProgram {
    Block memory;
    u64 call = 0;
    std::weak_ptr<void> graph;
  };

  [[nodiscard]] Workspace* workspace() const {
    return reinterpret_cast<Workspace*>(memory_.data());
  }

  /// The kernel waits for the graph's host node. Without, a hardware queue that the two share could
  /// hold the node behind the kernel that needs it.
  void count_in_graph(u64 capture, cudaStream_t stream) {
    std::erase_if(graphs_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<GraphCalls> calls = graphs_[capture].lock();
    if (!calls) {
      graphs_[capture] = calls = connections_.new_graph();
      if (!calls) return;
      attach_to_graph(stream, calls);
      call_at_each_launch(
          stream, [](void* of) { static_cast<const GraphCalls*>(of)->begin(); }, calls.get());
    }
    ++calls->kernels;
  }

  std::span<const u64> keep(std::span<const u64> program, u64 call, cudaStream_t stream) {
    auto kept = std::ranges::find_if(long_programs_, [&](const LongProgram& earlier) {
      return earlier.memory.size() >= program.size_bytes() && earlier.graph.expired() &&
             connections_.has_finished(earlier.call);
    });
    if (kept == long_programs_.end()) {
      kept =
          long_programs_.insert(kept, {{MemorySpace::pinned, std::bit_ceil(program.size_bytes())}});
    }
    const std::shared_ptr<void> token = std::make_shared<bool>();
    attach_to_graph(stream, token);
    kept->call = call;
    kept->graph = token;
    auto* const words = reinterpret_cast<u64*>(kept->memory.data());
    std::ranges::copy(program, words);
    return {words, program.size()};
  }

  [[nodiscard]] Repertoire repertoire_for(const Batch& batch) const {
    const auto has_base = [](const Operation& operation) { return operation.signature.has_base; };
    if (std::ranges::any_of(batch.operations, has_base)) return Repertoire::deltas;
    return needs_all_schemes(batch) ? Repertoire::schemes : Repertoire::floats;
  }

  [[nodiscard]] bool needs_all_schemes(const Batch& batch) const {
    const auto needs_them = [&](const Stage& stage) {
      const Signature& signature = batch.operations[stage.operation].signature;
      // The sender may have any type.
      if (signature.is_untyped && std::ranges::any_of(stage.sources, &Port::is_ring)) {
        return codec::needs_all_schemes(codec_, ElementType::u8);
      }
      const bool raw =
          codec_ == Codec::automatic && geometry_.leaves_raw(signature.type, stage.bytes);
      return !raw && codec::needs_all_schemes(codec_, signature.type);
    };
    return geometry_.verifies || std::ranges::any_of(batch.plan.lanes(), [&](const auto& lane) {
             return std::ranges::any_of(lane.second, needs_them);
           });
  }

  Connections& connections_;
  SharedGpu& gpu_ = SharedGpu::current();
  Codec codec_;
  Geometry geometry_;
  SmLimits limits_;
  Block memory_;
  CallOrder order_;
  std::vector<LongProgram> long_programs_;
  std::map<u64, std::weak_ptr<GraphCalls>> graphs_;  ///< By their captures.
};

}  // namespace

void load_kernels() { SharedGpu::current(); }

void store_by_kernel(u64* word, u64 value) {
  const Stream stream = make_stream();
  ResidentKernel::write(word, {&value, 1}, stream.get());
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
}

u64 load_from_device(const u64* word) {
  const Stream stream = make_stream();
  u64 value = 0;
  VENTURI_CUDA(cudaMemcpyAsync(&value, word, sizeof(value), cudaMemcpyDeviceToHost, stream.get()));
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  return value;
}

void store_in_device(u8* to, std::span<const u8> bytes) {
  const Stream stream = make_stream();
  VENTURI_CUDA(
      cudaMemcpyAsync(to, bytes.data(), bytes.size(), cudaMemcpyHostToDevice, stream.get()));
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
}

void give_pages_back_on_device(const History* history) {
  const Stream stream = make_stream();
  ResidentKernel::give_pages_back(history, stream.get());
  VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
}

u64 current_context() { return context_id() + 1; }

std::unique_ptr<ResidentExecutor> make_resident_executor(Connections& connections,
                                                         SmLimits limits) {
  return std::make_unique<CudaExecutor>(connections, limits);
}

}  // namespace venturi::engine
