#include "pipeline/transport/nccl/calls.hpp"

namespace venturi {
namespace {

/// NCCL's operator for an operation. It may go as soon as the call that takes it has returned.
class NcclOperator {
 public:
  NcclOperator(const Operation& operation, ncclComm_t communicator)
      : op_(static_cast<ncclRedOp_t>(operation.signature.op)) {
    if (operation.signature.op != ReduceOp::premul_sum) return;
    u64 factor = operation.signature.factor;
    const bool late = operation.late_factor != nullptr;
    VENTURI_NCCL(RedOpCreatePreMulSum, &op_,
                 late ? static_cast<void*>(const_cast<u8*>(operation.late_factor)) : &factor,
                 static_cast<ncclDataType_t>(operation.signature.type),
                 late ? ncclScalarDevice : ncclScalarHostImmediate, communicator);
    made_for_ = communicator;
  }

  ~NcclOperator() {
    if (made_for_ != nullptr) nccl().ncclRedOpDestroy(op_, made_for_);
  }

  NcclOperator(const NcclOperator&) = delete;
  NcclOperator& operator=(const NcclOperator&) = delete;

  [[nodiscard]] ncclRedOp_t get() const { return op_; }

 private:
  ncclRedOp_t op_;
  ncclComm_t made_for_ = nullptr;
};

void enqueue_transfers(const Operation& operation, ncclComm_t communicator) {
  using enum OperationKind;
  const Signature& signature = operation.signature;
  const OperationKind kind = signature.kind;
  const auto type = static_cast<ncclDataType_t>(signature.type);
  const auto send_block = [&](int block, int peer) {
    VENTURI_NCCL(Send, operation.input.data + static_cast<u64>(block) * signature.bytes(),
                 signature.count, type, peer, communicator, operation.stream);
  };
  const auto receive_block = [&](int block, int peer) {
    VENTURI_NCCL(Recv, operation.output.data + static_cast<u64>(block) * signature.bytes(),
                 kind == swap ? signature.expected : signature.count, type, peer, communicator,
                 operation.stream);
  };
  if (operation.peer != every_rank) {
    if (kind != recv) send_block(0, operation.peer);
    if (kind != send) receive_block(0, operation.peer);
    return;
  }
  int rank = 0;
  int ranks = 0;
  VENTURI_NCCL(CommUserRank, communicator, &rank);
  VENTURI_NCCL(CommCount, communicator, &ranks);
  if (kind == gather) send_block(0, signature.root);
  if (kind == scatter) receive_block(0, signature.root);
  if (kind != alltoall && rank != signature.root) return;
  for (int peer = 0; peer < ranks; ++peer) {
    if (kind != gather) send_block(peer, peer);
    if (kind != scatter) receive_block(peer, peer);
  }
}

}  // namespace

void enqueue_on_nccl(const Operation& operation, ncclComm_t communicator) {
  const Signature& signature = operation.signature;
  const u8* input = operation.input.data;
  u8* output = operation.output.data;
  const size_t count = signature.count;
  const auto type = static_cast<ncclDataType_t>(signature.type);
  const NcclOperator op(operation, communicator);
  cudaStream_t stream = operation.stream;
  switch (signature.kind) {
    case OperationKind::allreduce:
      return VENTURI_NCCL(AllReduce, input, output, count, type, op.get(), communicator, stream);
    case OperationKind::reducescatter:
      return VENTURI_NCCL(ReduceScatter, input, output, count, type, op.get(), communicator,
                          stream);
    case OperationKind::reduce:
      return VENTURI_NCCL(Reduce, input, output, count, type, op.get(), signature.root,
                          communicator, stream);
    case OperationKind::allgather:
      return VENTURI_NCCL(AllGather, input, output, count, type, communicator, stream);
    case OperationKind::broadcast:
      return VENTURI_NCCL(Broadcast, input, output, count, type, signature.root, communicator,
                          stream);
    default: return enqueue_transfers(operation, communicator);
  }
}

void enqueue_group_on_nccl(std::span<const Operation> group, ncclComm_t communicator) {
  in_nccl_group([&] {
    for (const Operation& operation : group) enqueue_on_nccl(operation, communicator);
  });
}

std::vector<std::vector<Operation>> connecting_groups(int rank, int ranks, std::span<u8> scratch,
                                                      CUstream_st* stream) {
  using enum OperationKind;
  std::vector<std::vector<Operation>> groups;
  const auto add = [&](OperationKind kind, size_t count, u8* input, u8* output, size_t calls = 1) {
    groups.emplace_back(
        calls, Operation{.signature = {.count = count, .kind = kind, .type = ElementType::u8},
                         .input = {input},
                         .output = {output},
                         .stream = stream});
  };
  u8* const all = scratch.data();
  // NCCL picks its algorithm by the size. Broadcast and reduce have only the ring.
  for (size_t count = scratch.size() / static_cast<size_t>(ranks); count > 0; count /= 16) {
    u8* const own = all + count * static_cast<size_t>(rank);
    add(allreduce, count * static_cast<size_t>(ranks), all, all);
    add(reducescatter, count, all, own);
    add(allgather, count, own, all);
  }
  add(broadcast, 1, all, all);
  // Among a few ranks, only a group of all-gathers gets NCCL's PAT algorithm.
  add(allgather, 1, all + rank, all, 8);
  return groups;
}

}  // namespace venturi
