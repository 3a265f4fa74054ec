// What an executor is given.
#pragma once

#include <algorithm>
#include <vector>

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

}  // namespace venturi
