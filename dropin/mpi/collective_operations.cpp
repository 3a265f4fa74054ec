#include "dropin/mpi/collective_operations.hpp"

#include "base/memory.hpp"
#include "comm/calls/group.hpp"
#include "comm/calls/requests.hpp"
#include "dropin/mpi/choice.hpp"
#include "dropin/mpi/wrapper.hpp"

namespace venturi::dropin {
namespace {

using enum OperationKind;

class CompressedCollective {
 public:
  CompressedCollective(const PlacedCall& call, const CollectiveChoice& choice)
      : call_(call),
        choice_(choice),
        wrapper_(*choice.wrapper),
        input_(call.send.start),
        output_(call.receive.start) {
    if (call.kind == scatter) {
      if (!call.receive.is_used()) output_ = own_block_of(call.send);
    } else if (!call.send.is_used()) {
      input_ = call.kind == allgather || call.kind == gather ? own_block_of(call.receive) : output_;
    }
  }

  void run() && {
    // In place, MPI wants the result where the first ranks' blocks are still being read.
    const bool is_staged = call_.kind == reducescatter && !call_.send.is_used();
    const u64 staged_bytes = is_staged ? call_.receive.block_bytes(call_.rank) : 0;
    const auto staged = std::make_unique_for_overwrite<u8[]>(staged_bytes);
    if (is_staged) output_ = staged.get();
    run_group({{wrapper_.communicator, make_operations()}});
    wrapper_.meter->update(*wrapper_.communicator);
    if (staged_bytes == 0) return;
    const DeviceScope scope(choice_.device);
    copy_memory(choice_.device == no_device ? MemorySpace::host : MemorySpace::device,
                const_cast<void*>(call_.receive.start), staged.get(), staged_bytes);
  }

 private:
  [[nodiscard]] const void* own_block_of(const MpiBuffer& buffer) const {
    return buffer.split()[static_cast<size_t>(call_.rank)].start;
  }

  std::vector<Operation> make_operations() {
    if (call_.has_sizes_by_pair()) return make_messages();
    if (call_.has_parts) return {make_pieces()};
    return {make_operation(
        *wrapper_.communicator,
        request_for(call_.kind, input_, output_, call_.main_buffer().block_bytes(), call_.root))};
  }

  [[nodiscard]] std::vector<Operation> make_messages() const {
    std::vector<Operation> messages;
    for (const auto& [is_sent, peer, block] : peer_blocks_of(call_)) {
      Request request =
          request_for(is_sent ? send : recv, block.start, block.start, block.bytes(), peer);
      request.part_of = call_.kind;
      messages.push_back(make_operation(*wrapper_.communicator, request));
    }
    return messages;
  }

  /// Displacements can be negative, so the pieces count from the lowest.
  Operation make_pieces() {
    const u8* const lowest = call_.main_buffer().extent().data();
    for (const MpiBuffer& part : call_.main_buffer().split()) {
      const u8* const start = part.is_used() ? static_cast<const u8*>(part.start) : lowest;
      pieces_.push_back({static_cast<u64>(start - lowest), part.bytes()});
    }
    (call_.kind == allgather ? output_ : input_) = lowest;
    return make_uneven_operation(*wrapper_.communicator,
                                 request_for(call_.kind, input_, output_, 0, 0), pieces_);
  }

  [[nodiscard]] Request request_for(OperationKind kind, const void* input, const void* output,
                                    u64 bytes, int rank) const {
    // Like a copy to the host, it follows the default stream's work.
    return {.kind = kind,
            .input = input,
            .output = const_cast<void*>(output),
            .count = bytes / element_bytes(choice_.type),
            .type = static_cast<int>(choice_.type),
            .op = static_cast<int>(reduce_op_of(call_.op).value_or(ReduceOp{})),
            .rank = rank,
            .stream = choice_.device != no_device ? nullptr : wrapper_.idle_stream.get()};
  }

  const PlacedCall& call_;
  const CollectiveChoice& choice_;
  MpiWrapper& wrapper_;
  const void* input_;
  const void* output_;
  std::vector<BufferRange> pieces_;
};

}  // namespace

[[gnu::noinline]] void run_compressed(const PlacedCall& call, const CollectiveChoice& choice) {
  CompressedCollective(call, choice).run();
}

}  // namespace venturi::dropin
