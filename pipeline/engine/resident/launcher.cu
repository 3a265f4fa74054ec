#include <algorithm>

#include "base/cuda.hpp"
#include "base/waiting.hpp"
#include "pipeline/engine/resident/kernel.cuh"
#include "pipeline/engine/resident/launcher.hpp"
#include "pipeline/engine/resident/small_kernels.hpp"
#include "pipeline/engine/timeline.hpp"

namespace venturi::engine {
namespace {

constexpr Repertoire repertoires[] = {Repertoire::floats, Repertoire::schemes, Repertoire::deltas};

Kernel kernel_of(Repertoire repertoire) {
  if (repertoire == Repertoire::deltas) return delta_kernel();
  return repertoire == Repertoire::schemes ? full_kernel() : float_kernel();
}

}  // namespace

ResidentKernel::ResidentKernel() {
  int device = 0;
  int shared_bytes = 0;
  VENTURI_CUDA(cudaGetDevice(&device));
  VENTURI_CUDA(
      cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  preload(upload_kernel());
  preload(clock_kernel());
  preload(pages_kernel());
  shared_bytes_ = static_cast<size_t>(shared_bytes);
  for (const Repertoire repertoire : repertoires)
    preload(kernel_of(repertoire), block_of(repertoire).shared_bytes());
}

size_t ResidentKernel::BlockShape::shared_bytes() const {
  return teams * sizeof(TeamMemory) + tile_copies * sizeof(TileCopies);
}

// The block that drives the lanes needs a second team, even if the first must go without copies.
ResidentKernel::BlockShape ResidentKernel::block_of(Repertoire repertoire, u64 teams) const {
  const u32 copies_each = repertoire == Repertoire::deltas ? 1 : 0;
  const u64 fit = std::max<u64>(shared_bytes_ / BlockShape{1, copies_each}.shared_bytes(), 2);
  const auto count = static_cast<u32>(std::min({teams, fit, u64{max_teams_per_block(repertoire)}}));
  BlockShape block{count, count * copies_each};
  if (block.shared_bytes() > shared_bytes_) --block.tile_copies;
  return block;
}

void ResidentKernel::launch(Repertoire repertoire, Workspace* workspace,
                            std::span<const u64> program, u64 tiles, size_t max_sms,
                            CUstream_st* stream) const {
  const BlockShape block = block_of(repertoire, tiles + 1);
  KernelArguments arguments{.workspace = workspace, .tile_copies = block.tile_copies};
  if (program.size() <= KernelArguments::inline_words) {
    std::ranges::copy(program, arguments.program);
  } else if (program.size_bytes() <= max_program_bytes) {
    arguments.long_program = workspace->program;
    write(workspace->program, program, stream);
  } else {
    arguments.long_program = program.data();
  }
  const auto blocks =
      static_cast<u32>(std::min<u64>(ceil_div<u64>(tiles + 1, block.teams), max_sms));
  enqueue(kernel_of(repertoire), {blocks, block.teams * team_threads, block.shared_bytes()}, stream,
          arguments);
}

void ResidentKernel::warm_up(Workspace* workspace, CUstream_st* stream) const {
  const std::vector<u64> nothing = ProgramBuilder({&workspace->endpoint}, {}).build();
  write(workspace->program, nothing, stream);
  for (const Repertoire repertoire : repertoires)
    launch(repertoire, workspace, nothing, max_teams_per_block(repertoire), 1, stream);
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

void ResidentKernel::give_pages_back(const History* history, CUstream_st* stream) {
  enqueue(pages_kernel(), {}, stream, history);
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
