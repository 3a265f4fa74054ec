#include "dropin/mpi/collective_call.hpp"

#include "comm/calls/requests.hpp"
#include "dropin/mpi/choice.hpp"
#include "dropin/mpi/wrapper.hpp"

namespace venturi::dropin {
namespace {

using enum OperationKind;

bool parts_overlap(const MpiBuffer& buffer) {
  if (buffer.parts == nullptr) return false;
  std::vector<std::span<u8>> extents;
  for (const MpiBuffer& part : buffer.split()) {
    if (part.is_used()) extents.push_back(part.extent());
  }
  std::ranges::sort(extents, {}, &std::span<u8>::data);
  return std::ranges::adjacent_find(extents, [](std::span<u8> one, std::span<u8> next) {
           return overlap(one.data(), one.size(), next.data(), next.size());
         }) != extents.end();
}

}  // namespace

PlacedCall::PlacedCall(const MpiCall& call, const MpiWrapper* wrapper)
    : MpiCall(call), has_parts(send.parts != nullptr || receive.parts != nullptr) {
  if (wrapper != nullptr) {
    rank = wrapper->rank;
    ranks = static_cast<int>(wrapper->ranks.size());
  } else {
    int is_inter = 0;
    check_handled(PMPI_Comm_test_inter(comm, &is_inter));
    between_groups = is_inter != 0;
    PMPI_Comm_rank(comm, &rank);
    (between_groups ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &ranks);
  }
  is_root = has_root(kind) && root == (between_groups ? MPI_ROOT : rank);
  if (!between_groups || root != MPI_PROC_NULL) set_blocks();
}

void PlacedCall::set_blocks() {
  const int own = between_groups && is_root ? 0 : 1;
  const int at_root = is_root ? 1 : 0;
  const auto set = [this](int sent, int received) {
    send.blocks = sent;
    receive.blocks = received;
  };
  switch (kind) {
    case broadcast: return set(0, 1);
    case reduce: return set(own, at_root);
    case allgather: return set(1, ranks);
    case alltoall: return set(ranks, ranks);
    case gather: return set(own, at_root * ranks);
    case scatter: return set(at_root * ranks, own);
    case reducescatter: break;
    default: return set(1, 1);
  }
  // Its counts are those of the rank's own group. In place, `receive` first holds all blocks.
  int group = ranks;
  if (between_groups) PMPI_Comm_size(comm, &group);
  if (send.start == MPI_IN_PLACE) return set(group, group);
  set(group, 1);
  if (has_parts && !send.parts->counts.is_null()) receive.count = send.parts->counts[rank];
  receive.parts = nullptr;
}

bool PlacedCall::is_valid() const {
  // A rank that has nothing must stay in step with the others, also if MPI overlooks its type.
  const auto is_sound = [this](const MpiBuffer& buffer) {
    return buffer.is_valid() || (has_parts && buffer.is_empty());
  };
  // Only the lesser can be MPI_IN_PLACE, and only beside the greater.
  const MpiBuffer& greater = kind == scatter ? send : receive;
  const MpiBuffer& lesser = kind == scatter ? receive : send;
  return is_sound(send) && is_sound(receive) && (is_root || (root >= 0 && root < ranks)) &&
         (greater.is_used() || (greater.blocks == 0 && lesser.is_used()));
}

const MpiBuffer& PlacedCall::main_buffer() const {
  if (kind == scatter || kind == reducescatter) return send.is_used() ? send : receive;
  return receive.is_used() ? receive : send;
}

/// MPIs differ in which of these they refuse, and in what they make of the others.
bool PlacedCall::has_odd_buffers() const {
  for (const MpiBuffer* buffer : {&send, &receive}) {
    if (!buffer->is_valid() || (buffer->start == nullptr && !buffer->is_empty())) return true;
  }
  if (parts_overlap(receive)) return true;
  if (!send.is_used() || !receive.is_used()) return kind == alltoall;
  const std::span<u8> input = send.extent();
  const std::span<u8> output = receive.extent();
  return send.type != receive.type || (send.start == receive.start && send.start != nullptr) ||
         send.block_bytes(rank) != receive.block_bytes(rank) ||
         overlap(input.data(), input.size(), output.data(), output.size());
}

std::optional<ElementType> PlacedCall::served_type() const {
  if (has_odd_buffers()) return std::nullopt;
  MPI_Datatype type = main_buffer().type;
  return is_reduction(kind) ? reduced_type_of(type, op) : element_type_of(type);
}

std::vector<PeerBlock> peer_blocks_of(const PlacedCall& call) {
  std::vector<PeerBlock> found;
  const bool is_in_place = !call.send.is_used() || !call.receive.is_used();
  for (const bool is_sent : {true, false}) {
    const bool is_for_root = call.kind == (is_sent ? gather : scatter);
    int peer = is_for_root ? call.root : 0;
    for (const MpiBuffer& block : (is_sent ? call.send : call.receive).split()) {
      if (block.is_used() && (peer != call.rank || !is_in_place))
        found.push_back({is_sent, peer, block});
      ++peer;
    }
  }
  return found;
}

}  // namespace venturi::dropin
