// The resident executor: a call launches one resident kernel and returns. This header needs no
// CUDA.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/transport/connections.hpp"

namespace venturi::engine {

/// The SMs that a kernel may take. One that reduces, or has all the schemes, is heavy: it has fewer
/// teams on each SM, and those schemes shrink data so far that they, not the link, set the pace.
struct SmLimits {
  size_t light = 0;
  size_t heavy = 0;
  size_t waiting = 0;  ///< See WaitingBudget.
  size_t deltas = 0;   ///< For operations with a base, which leave the link next to nothing to do.
};

/// On the current device, as making an executor does. The first load waits for all running kernels.
void load_kernels();

// On the current device. Each is complete when it returns, and waits for no other work.
void store_by_kernel(u64* word, u64 value);
u64 load_from_device(const u64* word);
void store_in_device(u8* to, std::span<const u8> bytes);
void give_pages_back_on_device(const History* history);

/// It is never 0.
u64 current_context();

/// A communicator's share of a group, from its launch until its streams wait for it.
struct Launch {
  std::vector<CUstream_st*> streams;  ///< Of all its calls, each once.
  bool has_nccl_work = false;         ///< NCCL runs some of them.
  bool forks = false;  ///< What is launched on the streams before the join runs beside the kernel.
  u64 capture = 0;
};

/// It must be idle when it is destroyed.
class ResidentExecutor {
 public:
  virtual ~ResidentExecutor() = default;

  /// Whether all its kernels are over, or can never run because the device has failed.
  [[nodiscard]] virtual bool is_idle() const = 0;

  /// What to add to its GPU's clock to get the host's, modulo 2^64. It must be idle.
  [[nodiscard]] virtual u64 clock_offset() const = 0;

  /// On its device. Launches a kernel for the batch, unless that is empty. It and NCCL's work start
  /// after the streams' earlier work, and after the communicator's earlier calls.
  virtual void launch(const Batch& batch, Launch& launch) = 0;

  /// Once NCCL's work is on the streams: has them and the communicator's next call wait for it all.
  virtual void join(const Launch& launch) = 0;

  /// In place of those two, for NCCL's work alone on one stream. See CallOrder.
  virtual bool enter_eagerly(CUstream_st* stream) = 0;
  virtual void leave_eagerly(CUstream_st* stream) = 0;
};

/// On the current device. It borrows the connections.
std::unique_ptr<ResidentExecutor> make_resident_executor(Connections& connections, SmLimits limits);

}  // namespace venturi::engine
