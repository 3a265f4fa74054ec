#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "tools/support/call_mpi.hpp"

namespace venturi::support {
namespace {

MPI_Datatype mpi_type(ElementType type) {
  switch (type) {
    case ElementType::f32: return MPI_FLOAT;
    case ElementType::f64: return MPI_DOUBLE;
    case ElementType::i8: return MPI_INT8_T;
    case ElementType::i32: return MPI_INT32_T;
    case ElementType::i64: return MPI_INT64_T;
    case ElementType::u32: return MPI_UINT32_T;
    case ElementType::u64: return MPI_UINT64_T;
    default: return element_bytes(type) == 1 ? MPI_UINT8_T : MPI_UINT16_T;
  }
}

MPI_Op mpi_op(ReduceOp op) {
  switch (op) {
    case ReduceOp::prod: return MPI_PROD;
    case ReduceOp::max: return MPI_MAX;
    case ReduceOp::min: return MPI_MIN;
    default: return MPI_SUM;
  }
}

int mpi_rank(int rank) { return rank == nobody ? MPI_PROC_NULL : rank; }

int mpi_count(size_t count) {
  if (count <= size_t{std::numeric_limits<int>::max()}) return static_cast<int>(count);
  throw Error(Status::invalid_argument, "MPI cannot take ", count, " elements at once");
}

std::vector<int> mpi_counts(const std::vector<size_t>& counts) {
  std::vector<int> converted(counts.size());
  std::ranges::transform(counts, converted.begin(), mpi_count);
  return converted;
}

int submit(const Call& call, int rank, const u8* in, u8* out, MPI_Comm comm) {
  MPI_Datatype type = mpi_type(call.type);
  MPI_Op op = mpi_op(call.op);
  const int count = mpi_count(call.count);
  switch (call.pattern) {
    case Pattern::allreduce: return MPI_Allreduce(in, out, count, type, op, comm);
    case Pattern::allgather: return MPI_Allgather(in, count, type, out, count, type, comm);
    case Pattern::reducescatter: return MPI_Reduce_scatter_block(in, out, count, type, op, comm);
    case Pattern::alltoall: return MPI_Alltoall(in, count, type, out, count, type, comm);
    case Pattern::alltoallv: {
      const Shares sent = call.sent_by(rank);
      const Shares received = call.received_by(rank);
      return MPI_Alltoallv(in, mpi_counts(sent.counts).data(), mpi_counts(sent.offsets).data(),
                           type, out, mpi_counts(received.counts).data(),
                           mpi_counts(received.offsets).data(), type, comm);
    }
    case Pattern::broadcast:
      if (rank == call.root) std::copy_n(in, call.bytes(), out);
      return MPI_Bcast(out, count, type, call.root, comm);
    case Pattern::reduce: return MPI_Reduce(in, out, count, type, op, call.root, comm);
    case Pattern::gather: return MPI_Gather(in, count, type, out, count, type, call.root, comm);
    case Pattern::scatter: return MPI_Scatter(in, count, type, out, count, type, call.root, comm);
    default: {
      const int to = call.receiver_of(rank);
      const int from = call.sender_to(rank);
      return MPI_Sendrecv(in, to == nobody ? 0 : count, type, mpi_rank(to), 0, out,
                          from == nobody ? 0 : count, type, mpi_rank(from), 0, comm,
                          MPI_STATUS_IGNORE);
    }
  }
}

}  // namespace

void call_mpi(const Call& call, int rank, const Buffers& buffers, MPI_Comm comm) {
  const size_t size = element_bytes(call.type);
  // MPI counts in an int, so a message of one block goes in parts.
  const bool divisible = call.blocks() == 1 && call.pattern != Pattern::alltoallv;
  const size_t per_call = divisible ? 1024 * mib / size : call.count;
  Call part = call;
  for (size_t first = 0; first < call.count; first += per_call) {
    part.count = std::min(per_call, call.count - first);
    if (submit(part, rank, buffers.input + first * size, buffers.output + first * size, comm) !=
        MPI_SUCCESS) {
      throw Error(Status::system_error, "MPI's ", name_of(call.pattern), " failed");
    }
  }
}

}  // namespace venturi::support
