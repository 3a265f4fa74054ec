// What the cases that need a GPU share.
#pragma once

#include "base/cuda.hpp"
#include "tests/ranks/world.hpp"

namespace venturi::test::cuda_cases {

inline constexpr ElementType type = ElementType::bf16;
inline constexpr size_t count = 300001;
inline constexpr size_t bytes = 2 * count;

inline venturiResult_t sum(const World& world, const void* input, void* output,
                           cudaStream_t stream) {
  return venturiAllReduce(input, output, count, venturiBfloat16, venturiSum, world.comm, stream);
}

inline Bytes expected_sum(const std::vector<Bytes>& inputs) {
  return support::reference_reduce(type, ReduceOp::sum, inputs);
}

inline void copy_on(cudaStream_t stream, void* to, const void* from) {
  VENTURI_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

/// Takes the graph. CUDA refuses this while any capture is under way.
inline cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t replay = nullptr;
  VENTURI_CUDA(cudaGraphInstantiate(&replay, graph, 0));
  VENTURI_CUDA(cudaGraphDestroy(graph));
  return replay;
}

inline cudaGraphExec_t end_capture(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  VENTURI_CUDA(cudaStreamEndCapture(stream, &graph));
  return instantiate(graph);
}

/// A kernel of a module that nothing else loads.
void launch_unused_kernel();

}  // namespace venturi::test::cuda_cases
