// Turns the arguments of a call into an operation, or says what is wrong with them.
#pragma once

#include <optional>
#include <vector>

#include "comm/communicator.hpp"

namespace venturi {

/// A call as it was made. Its enums are not yet known to be valid.
struct Request {
  OperationKind kind{};
  const void* input = nullptr;
  void* output = nullptr;
  size_t count = 0;
  int type = 0;
  int op = 0;
  int rank = 0;  ///< The peer or the root.
  CUstream_st* stream = nullptr;
  std::optional<const void*> base;              ///< If the call takes one. It may be null.
  OperationKind part_of = OperationKind::send;  ///< See Signature.
};

/// Where each rank's part of a buffer is, in elements.
struct Parts {
  const size_t* counts;
  const size_t* offsets;
};

ElementType checked_type(int datatype);

bool overlap(const void* one, size_t one_bytes, const void* other, size_t other_bytes);

Operation make_operation(const Communicator& communicator, const Request& request);

/// An all-to-all with per-peer counts: a swap with each other rank, and a copy.
std::vector<Operation> make_swaps(const Communicator& communicator, const Request& request,
                                  Parts sent, Parts received);

/// An all-gather or a reduce-scatter with one of the `pieces` for each rank, which it borrows. The
/// request's count is ignored, and the caller sees to it that nothing overlaps. NCCL has no such
/// operation, so the communicator must hand none over.
Operation make_uneven_operation(const Communicator& communicator, Request request,
                                std::span<const BufferRange> pieces);

/// A `premul_sum`. If `late`, its factor is read each time that an operation runs.
Operator make_operator(const Communicator& communicator, const void* factor, int type, bool late);

/// Throws if what `writer` writes overlaps what `reader` reads.
void check_disjoint(const Operation& reader, const Operation& writer);

/// Makes a copy of each send to `rank` itself and its receive, first in, first out.
void pair_with_self(int rank, std::vector<Operation>& operations);

}  // namespace venturi
