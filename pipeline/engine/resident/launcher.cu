#include <algorithm>

#include "base/cuda.hpp"
#include "base/waiting.hpp"
#include "pipeline/engine/resident/kernel.cuh"
#include "pipeline/engine/resident/launcher.hpp"
#include "pipeline/engine/resident/small_kernels.hpp"
#include "pipeline/engine/timeline.hpp"

namespace venturi::engine {
namespace {

Kernel kernel_of(bool all_schemes) { return all_schemes ? full_kernel() : float_kernel(); }

}  // namespace

ResidentKernel::ResidentKernel() {
  int device = 0;
  int shared_bytes = 0;
  VENTURI_CUDA(cudaGetDevice(&device));
  VENTURI_CUDA(
      cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  preload(upload_kernel());
  preload(clock_kernel());
  teams_that_fit_ = static_cast<u32>(shared_bytes) / sizeof(TeamMemory);
  for (const bool all_schemes : {false, true}) {
    preload(kernel_of(all_schemes), teams_per_block(all_schemes) * sizeof(TeamMemory));
  }
}

u32 ResidentKernel::teams_per_block(bool all_schemes) const {
  return std::min(max_teams_per_block(all_schemes), teams_that_fit_);
}

void ResidentKernel::launch(bool all_schemes, Workspace* workspace, std::span<const u64> program,
                            u64 tiles, size_t max_sms, CUstream_st* stream) const {
  KernelArguments arguments{.workspace = workspace};
  if (program.size() <= KernelArguments::inline_words) {
    std::ranges::copy(program, arguments.program);
  } else if (program.size_bytes() <= max_program_bytes) {
    arguments.long_program = workspace->program;
    write(workspace->program, program, stream);
  } else {
    arguments.long_program = program.data();
  }
  const auto wanted =
      static_cast<u32>(std::min<u64>(tiles + 1, max_sms * teams_per_block(all_schemes)));
  const u32 teams = std::min(wanted, teams_per_block(all_schemes));
  enqueue(kernel_of(all_schemes),
          {ceil_div(wanted, teams), teams * team_threads, teams * sizeof(TeamMemory)}, stream,
          arguments);
}

void ResidentKernel::warm_up(Workspace* workspace, CUstream_st* stream) const {
  const std::vector<u64> nothing = ProgramBuilder({&workspace->endpoint}, {}).build();
  write(workspace->program, nothing, stream);
  for (const bool all_schemes : {false, true}) {
    launch(all_schemes, workspace, nothing, teams_per_block(all_schemes), 1, stream);
  }
}

void ResidentKernel::write(u64* destination, std::span<const u64> words, CUstream_st* stream) {
  constexpr u32 threads = 256;
  const auto part = std::make_unique<Upload>();
  for (size_t first = 0; first < words.size(); first += Upload::capacity) {
    part->destination = destination + first;
    part->count = static_cast<u32>(std::min(Upload::capacity, words.size() - first));
    std::copy_n(&words[first], part->count, part->words);
    enqueue(upload_kernel(), {1, threads}, stream, *part);
  }
}

u64 ResidentKernel::clock_offset(u64* word, CUstream_st* stream) {
  // The host sees each reading late, so the least difference is the best.
  constexpr int readings = 8;
  auto least = std::numeric_limits<std::int64_t>::max();
  for (int i = 0; i < readings; ++i) {
    store_relaxed(*word, 0);
    enqueue(clock_kernel(), {}, stream, word);
    for (const Deadline spin(0.001); load_relaxed(*word) == 0 && !spin.expired();) {
    }
    if (load_relaxed(*word) == 0) VENTURI_CUDA(cudaStreamSynchronize(stream));
    least = std::min(least, static_cast<std::int64_t>(host_clock_ns() - load_relaxed(*word)));
  }
  return static_cast<u64>(least);
}

}  // namespace venturi::engine
