#include "comm/calls/requests.hpp"

#include <algorithm>
#include <limits>

namespace venturi {
namespace {

/// The bytes of `blocks` times `count` elements.
u64 checked_bytes(size_t count, ElementType type, int blocks = 1) {
  const u64 unit = element_bytes(type) * static_cast<u64>(blocks);
  if (unit == 0 || count <= size_t{std::numeric_limits<ptrdiff_t>::max()} / unit)
    return count * unit;
  throw Error(Status::invalid_argument, "the count ", count, " is more than memory can hold");
}

int checked_rank(const Communicator& communicator, int rank, const char* role) {
  if (rank >= 0 && rank < communicator.ranks()) return rank;
  throw Error(Status::invalid_argument, "the ", role, " rank ", rank, " is not from 0 to ",
              communicator.ranks() - 1);
}

Location checked_location(const Communicator& communicator, const void* buffer, const char* name) {
  if (communicator.device() == no_device) return {};
  const DeviceScope scope(communicator.device());
  Location location = locate(buffer);
  // NCCL's kernels take such memory as it is. Pinning it would have the call wait for its peers.
  if (location.pageable && communicator.options().policies.accepts_like_nccl &&
      !communicator.is_host_paced())
    location.pageable = !addresses_pageable_memory(communicator.device());
  // NCCL leaves it to the caller that another GPU's memory can be addressed.
  if (location.device != no_device && location.device != communicator.device() &&
      !communicator.options().policies.accepts_like_nccl) {
    throw Error(Status::invalid_argument, name, " is on GPU ", location.device,
                ", but the communicator is on GPU ", communicator.device());
  }
  return location;
}

template <class Byte>
CallerBuffer<Byte> checked_buffer(const Communicator& communicator, Byte* start, u64 offset,
                                  u64 bytes) {
  const char* name = std::is_const_v<Byte> ? "sendbuff" : "recvbuff";
  if (bytes == 0) return {};
  if (start == nullptr) throw Error(Status::invalid_argument, name, " is a null pointer");
  return {start + offset, bytes, checked_location(communicator, start + offset, name)};
}

/// How many times the call's count each buffer has on a rank.
struct Blocks {
  int input;
  int output;
};

Blocks blocks_of(OperationKind kind, int ranks, bool is_root) {
  using enum OperationKind;
  const int at_root = is_root ? 1 : 0;
  switch (kind) {
    case send: return {1, 0};
    case recv: return {0, 1};
    case allgather: return {1, ranks};
    case reducescatter: return {ranks, 1};
    case broadcast: return {at_root, 1};
    case reduce: return {1, at_root};
    case alltoall: return {ranks, ranks};
    case gather: return {1, at_root * ranks};
    case scatter: return {at_root * ranks, 1};
    default: return {1, 1};
  }
}

/// The two buffers are one, or the smaller is this rank's block of the larger.
bool is_in_place(const Operation& operation, int rank) {
  const u64 own_block = operation.signature.bytes() * static_cast<u64>(rank);
  const u8* input = operation.input.data;
  const u8* output = operation.output.data;
  if (operation.input.bytes < operation.output.bytes) return input == output + own_block;
  if (operation.input.bytes > operation.output.bytes) return output == input + own_block;
  return input == output && operation.input.bytes == operation.signature.bytes();
}

/// It is as long as what the operation's receivers get.
void add_base(const Communicator& communicator, const void* base, Operation& operation) {
  operation.signature.has_base = true;
  const CallerBuffer<u8>& output = operation.output;
  const u64 bytes = std::max(operation.input.bytes, output.bytes);
  if (base == nullptr || bytes == 0) return;
  if (base != output.data && overlap(base, bytes, output.data, output.bytes))
    throw Error(Status::invalid_argument, "base overlaps recvbuff, and is not recvbuff itself");
  operation.base = {static_cast<const u8*>(base), bytes,
                    checked_location(communicator, base, "base")};
}

/// Throws if a part that is received overlaps any other part. Those that are sent may overlap.
void check_parts(std::span<const Operation> operations) {
  for (const Operation& writer : operations) {
    for (const Operation& other : operations) {
      const bool same = &other == &writer;
      const bool stays = same && writer.signature.kind == OperationKind::copy &&
                         writer.input.data == writer.output.data;
      if (!stays) check_disjoint(other, writer);
      if (same || !overlap(writer.output.data, writer.output.bytes, other.output.data,
                           other.output.bytes)) {
        continue;
      }
      throw Error(Status::invalid_argument, "the parts of recvbuff for ranks ", writer.peer,
                  " and ", other.peer, " overlap");
    }
  }
}

}  // namespace

ElementType checked_type(int datatype) {
  if (datatype >= 0 && datatype < int{operation_type_count})
    return static_cast<ElementType>(datatype);
  throw Error(Status::invalid_argument, "the datatype ", datatype, " is not a venturiDataType_t");
}

bool overlap(const void* one, size_t one_bytes, const void* other, size_t other_bytes) {
  const auto a = reinterpret_cast<uintptr_t>(one);
  const auto b = reinterpret_cast<uintptr_t>(other);
  return std::max(a, b) < std::min(a + one_bytes, b + other_bytes);
}

Operation make_operation(const Communicator& communicator, const Request& request) {
  const OperationKind kind = request.kind;
  const ElementType type = checked_type(request.type);
  const Operator op = communicator.operators().find(request.op, type);
  Operation operation{
      .signature = {.count = request.count,
                    .factor = op.factor,
                    .kind = kind,
                    .type = type,
                    .op = op.op,
                    .is_untyped =
                        communicator.options().policies.accepts_like_nccl && !is_reduction(kind),
                    .part_of = static_cast<u8>(request.part_of)},
      .late_factor = op.late_factor,
      .stream = request.stream};
  if (has_root(kind)) operation.signature.root = checked_rank(communicator, request.rank, "root");
  if (kind == OperationKind::send || kind == OperationKind::recv) {
    operation.peer = checked_rank(communicator, request.rank, "peer");
  }
  const Blocks blocks = blocks_of(kind, communicator.ranks(), request.rank == communicator.rank());
  operation.input = checked_buffer(communicator, static_cast<const u8*>(request.input), 0,
                                   checked_bytes(request.count, type, blocks.input));
  operation.output = checked_buffer(communicator, static_cast<u8*>(request.output), 0,
                                    checked_bytes(request.count, type, blocks.output));
  // NCCL does not refuse buffers that overlap, and its benchmarks time an all-to-all in place.
  if (!communicator.options().policies.accepts_like_nccl &&
      !is_in_place(operation, communicator.rank())) {
    check_disjoint(operation, operation);
  }
  if (request.base) add_base(communicator, *request.base, operation);
  return operation;
}

std::vector<Operation> make_swaps(const Communicator& communicator, const Request& request,
                                  Parts sent, Parts received) {
  const ElementType type = checked_type(request.type);
  const auto part = [&](auto* buffer, Parts parts, int peer) {
    const u64 bytes = checked_bytes(parts.counts[peer], type);
    return checked_buffer(communicator, buffer,
                          bytes == 0 ? 0 : checked_bytes(parts.offsets[peer], type), bytes);
  };
  std::vector<Operation> operations;
  for (int peer = 0; peer < communicator.ranks(); ++peer) {
    Signature signature{.count = sent.counts[peer],
                        .expected = received.counts[peer],
                        .kind = OperationKind::swap,
                        .type = type};
    if (peer == communicator.rank()) {
      if (!signature.agrees_with(signature)) {
        throw Error(Status::invalid_argument, "rank ", peer, " sends itself ", signature.count,
                    " elements, but expects ", signature.expected);
      }
      signature.kind = OperationKind::copy;
    }
    operations.push_back({.signature = signature,
                          .peer = peer,
                          .input = part(static_cast<const u8*>(request.input), sent, peer),
                          .output = part(static_cast<u8*>(request.output), received, peer),
                          .stream = request.stream});
  }
  check_parts(operations);
  return operations;
}

Operation make_uneven_operation(const Communicator& communicator, Request request,
                                std::span<const BufferRange> pieces) {
  request.count = 0;
  Operation operation = make_operation(communicator, request);
  operation.pieces = pieces;
  u64 end = 0;
  for (const BufferRange& piece : pieces) {
    operation.signature.count += piece.bytes / element_bytes(operation.signature.type);
    end = std::max(end, piece.offset + piece.bytes);
  }
  const u64 own = pieces[static_cast<size_t>(communicator.rank())].bytes;
  const bool gathers = request.kind == OperationKind::allgather;
  operation.input =
      checked_buffer(communicator, static_cast<const u8*>(request.input), 0, gathers ? own : end);
  operation.output =
      checked_buffer(communicator, static_cast<u8*>(request.output), 0, gathers ? end : own);
  return operation;
}

Operator make_operator(const Communicator& communicator, const void* factor, int type, bool late) {
  Operator made{ReduceOp::premul_sum, checked_type(type)};
  if (factor == nullptr) throw Error(Status::invalid_argument, "scalar is a null pointer");
  const Location location = checked_location(communicator, factor, "scalar");
  if (late && location.pageable && communicator.device() != no_device) {
    throw Error(Status::invalid_argument,
                "with venturiScalarDevice, scalar must be in device or pinned memory");
  }
  if (late) {
    made.late_factor = static_cast<const u8*>(factor);
  } else if (location.device == no_device || location.managed) {
    std::memcpy(&made.factor, factor, element_bytes(made.type));
  } else {
    throw Error(Status::invalid_argument,
                "with venturiScalarHostImmediate, scalar must be in host memory");
  }
  return made;
}

void check_disjoint(const Operation& reader, const Operation& writer) {
  if (overlap(reader.input.data, reader.input.bytes, writer.output.data, writer.output.bytes)) {
    throw Error(Status::invalid_argument, "sendbuff and recvbuff overlap");
  }
}

void pair_with_self(int rank, std::vector<Operation>& operations) {
  const auto own = [rank](OperationKind kind) {
    return [=](const Operation& o) { return o.peer == rank && o.signature.kind == kind; };
  };
  auto send = operations.begin();
  auto recv = operations.begin();
  for (;; ++send, ++recv) {
    send = std::find_if(send, operations.end(), own(OperationKind::send));
    recv = std::find_if(recv, operations.end(), own(OperationKind::recv));
    if (send == operations.end() && recv == operations.end()) break;
    if (send == operations.end() || recv == operations.end()) {
      throw Error(Status::invalid_usage, "rank ", rank, "'s ",
                  describe((send == operations.end() ? recv : send)->signature),
                  " has the rank itself as its peer, but no counterpart in the same group");
    }
    if (!send->signature.agrees_with(recv->signature)) {
      throw Error(Status::invalid_argument,
                  describe_mismatch(rank, send->signature, rank, recv->signature));
    }
    if (send->input.data != recv->output.data) check_disjoint(*send, *recv);
    send->signature.kind = OperationKind::copy;
    send->output = recv->output;
    // The receive stays as an empty copy, so that its stream is still waited for.
    *recv = {.signature = {.kind = OperationKind::copy}, .peer = rank, .stream = recv->stream};
  }
}

}  // namespace venturi
