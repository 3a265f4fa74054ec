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

constexpr Variant variants[] = {{false, false}, {false, true}, {true, false}, {true, true}};

Kernel kernel_of(Variant variant) {
  return (variant.reduces ? reducing_kernel : moving_kernel)(variant.all_schemes);
}

}  // namespace

ResidentKernel::ResidentKernel() {
  int device = 0;
  int shared_bytes = 0;
  VENTURI_CUDA(cudaGetDevice(&device));
  VENTURI_CUDA(
      cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  cudaFuncAttributes loaded{};
  VENTURI_CUDA(cudaFuncGetAttributes(&loaded, upload));
  teams_that_fit_ = static_cast<u32>(shared_bytes) / sizeof(TeamMemory);
  for (const Variant variant : variants) {
    VENTURI_CUDA(
        cudaFuncSetAttribute(kernel_of(variant), cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(teams_per_block(variant) * sizeof(TeamMemory))));
  }
}

u32 ResidentKernel::teams_per_block(Variant variant) const {
  return std::min(max_teams_per_block(variant.reduces, variant.all_schemes), teams_that_fit_);
}

void ResidentKernel::launch(Workspace* workspace, const ProgramBuilder& program, bool all_schemes,
                            size_t max_sms, CUstream_st* stream) const {
  const Variant variant{program.reduces(), all_schemes};
  const u64 teams_needed = program.tiles() + 1;
  const u64 blocks = ceil_div<u64>(teams_needed, teams_per_block(variant));
  launch_variant(variant, workspace, program.build(),
                 static_cast<u32>(std::min<u64>(blocks, max_sms)), stream);
}

void ResidentKernel::warm_up(Workspace* workspace, CUstream_st* stream) const {
  const std::vector<u64> nothing = ProgramBuilder().build();
  upload_program(workspace, nothing, stream);
  for (const Variant variant : variants) launch_variant(variant, workspace, nothing, 1, stream);
}

void ResidentKernel::launch_variant(Variant variant, Workspace* workspace,
                                    std::span<const u64> words, u32 blocks,
                                    CUstream_st* stream) const {
  KernelArguments arguments{.workspace = workspace,
                            .program_is_inline = words.size() <= KernelArguments::inline_words};
  if (arguments.program_is_inline) {
    std::ranges::copy(words, arguments.program);
  } else {
    upload_program(workspace, words, stream);
  }
  const u32 teams = teams_per_block(variant);
  void* pointer = &arguments;
  check_cuda(cudaLaunchKernel(kernel_of(variant), blocks, teams * team_threads, &pointer,
                              teams * sizeof(TeamMemory), stream),
             "launching the resident kernel");
}

}  // namespace venturi::device
