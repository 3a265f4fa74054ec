// What the executors have in common.
#pragma once

#include <algorithm>
#include <vector>

#include "pipeline/engine/traffic.hpp"
#include "pipeline/plan/operation.hpp"
#include "pipeline/plan/plan.hpp"

namespace venturi {

/// One communicator's share of a group.
struct Batch {
  std::vector<Operation> operations;
  Plan plan;
  std::vector<CUstream_st*> streams;  ///< Each once. None on a rank without a GPU.
};

inline void add_stream(CUstream_st* stream, std::vector<CUstream_st*>& streams) {
  if (std::ranges::count(streams, stream) == 0) streams.push_back(stream);
}

enum class Progress : u8 { none, some, done };

/// An executor that the calling thread drives until its batch is done.
class PolledExecutor {
 public:
  virtual ~PolledExecutor() = default;

  /// No step runs before the batch's streams have done their earlier work.
  virtual void begin(Batch batch) = 0;

  /// Never blocks. After it has thrown, only abort() may be called.
  virtual Progress poll() = 0;

  /// After `done`: why an operation was left out because its ranks disagreed, or nothing.
  [[nodiscard]] virtual std::string refusal() const { return {}; }

  virtual void abort() noexcept = 0;

  /// Any thread may ask.
  [[nodiscard]] virtual Traffic traffic() const = 0;
  [[nodiscard]] virtual size_t staging_bytes() const = 0;
};

}  // namespace venturi
