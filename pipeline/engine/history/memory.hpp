// Owns the memory of a communicator's history, and a share in its process's pool.
#pragma once

#include <memory>

#include "base/memory.hpp"
#include "pipeline/engine/history/history.hpp"

namespace venturi::engine {

struct HistorySettings {
  size_t budget_bytes = 0;  ///< The process's. With none, repeats are only counted.
  size_t gpus = 1;          ///< That share it, as far as is known.
  bool is_on_host = false;  ///< Also for a rank with a GPU.
};

class HistoryMemory {
 public:
  /// Beside the pool.
  static size_t bytes_for(const HistorySettings& settings, int ranks);

  /// For lanes that run on `device`, which is the current one, or else on the CPU. The first to
  /// need a pool there makes it, of what is left of the budget.
  HistoryMemory(const HistorySettings& settings, int ranks, int device, const Traffic& traffic);

  /// No lane may still be running.
  ~HistoryMemory();
  HistoryMemory(const HistoryMemory&) = delete;
  HistoryMemory& operator=(const HistoryMemory&) = delete;

  [[nodiscard]] History* history() const { return reinterpret_cast<History*>(memory_.data()); }

 private:
  struct SharedPool;

  static std::shared_ptr<SharedPool> join_pool(const HistorySettings& settings, int device,
                                               u64 context);

  int device_;
  u64 context_;  ///< 0 for the CPU.
  const Traffic& traffic_;
  std::shared_ptr<SharedPool> pool_;
  Block memory_;
};

}  // namespace venturi::engine
