#include "comm/requests.hpp"

#include <algorithm>
#include <limits>

namespace venturi {
namespace {

Signature make_signature(OperationKind kind, Elements elements, int op = 0) {
  const ElementType type = checked_type(elements.type);
  if (op < 0 || op >= std::ssize(reduce_op_names)) {
    throw Error(Status::invalid_argument, "the reduction operator ", op,
                " is not a venturiRedOp_t");
  }
  if (elements.count > size_t{std::numeric_limits<ptrdiff_t>::max()} / element_bytes(type)) {
    throw Error(Status::invalid_argument, "the count ", elements.count,
                " is more than memory can hold");
  }
  return {.count = elements.count, .kind = kind, .type = type, .op = static_cast<ReduceOp>(op)};
}

int checked_peer(const Communicator& communicator, int peer) {
  if (peer >= 0 && peer < communicator.ranks()) return peer;
  throw Error(Status::invalid_argument, "the peer rank ", peer, " is not from 0 to ",
              communicator.ranks() - 1);
}

Location check_buffer(const Communicator& communicator, const void* buffer, size_t count,
                      const char* name) {
  if (count == 0) return {};
  if (buffer == nullptr) throw Error(Status::invalid_argument, name, " is a null pointer");
  if (communicator.device() == no_device) return {};
  const DeviceScope scope(communicator.device());
  const Location location = locate(buffer);
  if (location.device != no_device && location.device != communicator.device()) {
    throw Error(Status::invalid_argument, name, " is on GPU ", location.device,
                ", but the communicator is on GPU ", communicator.device());
  }
  return location;
}

void set_input(const Communicator& communicator, const void* buffer, Operation& operation) {
  operation.input = static_cast<const u8*>(buffer);
  operation.input_location =
      check_buffer(communicator, buffer, operation.signature.count, "sendbuff");
}

void set_output(const Communicator& communicator, void* buffer, Operation& operation) {
  operation.output = static_cast<u8*>(buffer);
  operation.output_location =
      check_buffer(communicator, buffer, operation.signature.count, "recvbuff");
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

Operation request_send(const Communicator& communicator, const void* buffer, Elements elements,
                       int peer, CUstream_st* stream) {
  Operation operation{.signature = make_signature(OperationKind::send, elements),
                      .peer = checked_peer(communicator, peer),
                      .stream = stream};
  set_input(communicator, buffer, operation);
  return operation;
}

Operation request_recv(const Communicator& communicator, void* buffer, Elements elements, int peer,
                       CUstream_st* stream) {
  Operation operation{.signature = make_signature(OperationKind::recv, elements),
                      .peer = checked_peer(communicator, peer),
                      .stream = stream};
  set_output(communicator, buffer, operation);
  return operation;
}

Operation request_allreduce(const Communicator& communicator, const void* input, void* output,
                            Elements elements, int op, CUstream_st* stream) {
  Operation operation{.signature = make_signature(OperationKind::allreduce, elements, op),
                      .stream = stream};
  set_input(communicator, input, operation);
  set_output(communicator, output, operation);
  if (input != output) check_disjoint(operation, operation);
  return operation;
}

void check_disjoint(const Operation& reader, const Operation& writer) {
  if (overlap(reader.input, reader.signature.bytes(), writer.output, writer.signature.bytes())) {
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
    if (send->input != recv->output) check_disjoint(*send, *recv);
    send->signature.kind = OperationKind::copy;
    send->output = recv->output;
    send->output_location = recv->output_location;
    // The receive stays as an empty copy, so that its stream is still waited for.
    *recv = {.signature = {.kind = OperationKind::copy}, .peer = rank, .stream = recv->stream};
  }
}

}  // namespace venturi
