// Turns the arguments of a call into an operation, or says what is wrong with them.
#pragma once

#include <vector>

#include "comm/communicator.hpp"

namespace venturi {

/// An enum as the caller passed it, not yet known to be valid.
struct Elements {
  size_t count;
  int type;
};

ElementType checked_type(int datatype);

bool overlap(const void* one, size_t one_bytes, const void* other, size_t other_bytes);

Operation request_send(const Communicator& communicator, const void* buffer, Elements elements,
                       int peer, CUstream_st* stream);
Operation request_recv(const Communicator& communicator, void* buffer, Elements elements, int peer,
                       CUstream_st* stream);
Operation request_allreduce(const Communicator& communicator, const void* input, void* output,
                            Elements elements, int op, CUstream_st* stream);

/// Throws if what `writer` writes overlaps what `reader` reads.
void check_disjoint(const Operation& reader, const Operation& writer);

/// Makes a copy of each send to `rank` itself and its receive, first in, first out.
void pair_with_self(int rank, std::vector<Operation>& operations);

}  // namespace venturi
