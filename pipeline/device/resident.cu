#include <algorithm>

#include "base/cuda.hpp"
#include "pipeline/device/kernel.cuh"
#include "pipeline/device/resident.hpp"

namespace venturi::device {
namespace {

/// A part of a long program. As a kernel's argument it needs no memory of ours to stay valid until
/// the launch runs, and a graph keeps it.
struct Upload {
  static constexpr size_t capacity = 4000;

  u64* destination;
  u32 count;
  u64 words[capacity];
};

__global__ void upload(const __grid_constant__ Upload part) {
  for (u32 i = threadIdx.x; i < part.count; i += blockDim.x) part.destination[i] = part.words[i];
}

void upload_program(Workspace* workspace, std::span<const u64> words, cudaStream_t stream) {
  constexpr u32 threads = 256;
  const auto part = std::make_unique<Upload>();
  for (size_t first = 0; first < words.size(); first += Upload::capacity) {
    part->destination = workspace->program + first;
    part->count = static_cast<u32>(std::min(Upload::capacity, words.size() - first));
    std::copy_n(&words[first], part->count, part->words);
    void* pointer = part.get();
    check_cuda(cudaLaunchKernel(upload, 1, threads, &pointer, 0, stream), "uploading a plan");
  }
}

Kernel variant(bool reduces) { return reduces ? reducing_kernel() : resident<false>; }

}  // namespace

ResidentKernel::ResidentKernel() {
  int device = 0;
  int shared_bytes = 0;
  VENTURI_CUDA(cudaGetDevice(&device));
  VENTURI_CUDA(
      cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  for (const bool reduces : {false, true}) {
    const u32 teams =
        std::min<u32>(reduces ? max_teams_per_block<true> : max_teams_per_block<false>,
                      static_cast<u32>(shared_bytes) / sizeof(TeamMemory));
    teams_per_block_[reduces ? 1 : 0] = teams;
    VENTURI_CUDA(cudaFuncSetAttribute(variant(reduces), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      static_cast<int>(teams * sizeof(TeamMemory))));
  }
}

void ResidentKernel::launch(Workspace* workspace, const ProgramBuilder& program, size_t max_sms,
                            CUstream_st* stream) const {
  const u64 teams_needed = program.tiles() + 1;
  const u64 blocks = ceil_div<u64>(teams_needed, teams_per_block_[program.reduces() ? 1 : 0]);
  launch_variant(program.reduces(), workspace, program.build(),
                 static_cast<u32>(std::min<u64>(blocks, max_sms)), stream);
}

void ResidentKernel::warm_up(Workspace* workspace, CUstream_st* stream) const {
  const std::vector<u64> nothing = ProgramBuilder().build();
  upload_program(workspace, nothing, stream);
  for (const bool reduces : {false, true}) launch_variant(reduces, workspace, nothing, 1, stream);
}

void ResidentKernel::launch_variant(bool reduces, Workspace* workspace, std::span<const u64> words,
                                    u32 blocks, CUstream_st* stream) const {
  KernelArguments arguments{.workspace = workspace,
                            .program_is_inline = words.size() <= KernelArguments::inline_words};
  if (arguments.program_is_inline) {
    std::ranges::copy(words, arguments.program);
  } else {
    upload_program(workspace, words, stream);
  }
  const u32 teams = teams_per_block_[reduces ? 1 : 0];
  void* pointer = &arguments;
  check_cuda(cudaLaunchKernel(variant(reduces), blocks, teams * team_threads, &pointer,
                              teams * sizeof(TeamMemory), stream),
             "launching the resident kernel");
}

}  // namespace venturi::device
