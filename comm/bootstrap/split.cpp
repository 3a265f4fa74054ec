#include "comm/bootstrap/split.hpp"

#include <algorithm>

#include "comm/bootstrap/rendezvous.hpp"
#include "comm/calls/group.hpp"
#include "comm/calls/requests.hpp"

namespace venturi {
namespace {

/// The ranks talk by the communicator's own all-gather, since what brought them together is gone.
class BootstrapOverCommunicator final : public Bootstrap {
 public:
  explicit BootstrapOverCommunicator(std::shared_ptr<Communicator> communicator)
      : Bootstrap(communicator->rank(), communicator->ranks()),
        communicator_(std::move(communicator)),
        stream_(make_own_stream(communicator_->device())) {}

 private:
  // With pageable buffers, an operation is complete when it returns.
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override {
    // Pinning takes whole pages, which other threads' records must not share.
    constexpr size_t largest_page = 64 * kib;
    const size_t bytes = bytes_each * static_cast<size_t>(ranks());
    std::vector<u8> room(bytes + 2 * largest_page);
    u8* records = room.data() + largest_page;
    u8* own = records + bytes_each * static_cast<size_t>(rank());
    std::memcpy(own, mine, bytes_each);
    const Request request{.kind = OperationKind::allgather,
                          .input = own,
                          .output = records,
                          .count = bytes_each,
                          .stream = stream_.get()};
    run_group({{communicator_, {make_operation(*communicator_, request)}}});
    std::memcpy(all, records, bytes);
  }

  std::shared_ptr<Communicator> communicator_;
  std::shared_ptr<CUstream_st> stream_;
};

struct Wish {
  int color;
  int key;
};

/// The old ranks of the new communicator, in their new order.
std::vector<int> members_of(int color, std::span<const Wish> wishes) {
  std::vector<int> members;
  for (size_t rank = 0; rank < wishes.size(); ++rank) {
    if (wishes[rank].color == color) members.push_back(static_cast<int>(rank));
  }
  std::ranges::sort(members, {}, [&](int rank) {
    return std::pair(wishes[static_cast<size_t>(rank)].key, rank);
  });
  return members;
}

MakeOrigin split_by_mpi(Communicator& parent, int color, int key) {
  const auto lock = parent.lock();
  std::optional<Origin> origin = parent.split_mpi(color, key);
  if (!origin) return {};
  origin->device = parent.device();
  return [made = *std::move(origin)](double /*timeout_seconds*/) { return made; };
}

MakeOrigin split_by_rendezvous(Bootstrap& bootstrap, int color, std::span<const Wish> wishes,
                               int device) {
  const std::vector<int> members = members_of(color, wishes);
  const auto rank =
      static_cast<int>(std::ranges::find(members, bootstrap.rank()) - members.begin());
  UniqueId id{};
  bootstrap.together([&] {
    if (color != no_color && rank == 0) id = open_rendezvous();
  });
  id = bootstrap.gather(id)[static_cast<size_t>(members.front())];
  if (color == no_color) return {};
  return [id, rank, ranks = static_cast<int>(members.size()), device](double timeout_seconds) {
    return Origin{.bootstrap = join_rendezvous(id, rank, ranks, timeout_seconds), .device = device};
  };
}

}  // namespace

std::shared_ptr<Communicator> split(const std::shared_ptr<Communicator>& parent, int color, int key,
                                    const std::function<Options()>& read_options) {
  BootstrapOverCommunicator bootstrap(parent);
  // This also has the deadline that MPI's own split lacks.
  const std::vector<Wish> wishes = bootstrap.gather(Wish{color, key});
  for (size_t rank = 0; rank < wishes.size(); ++rank) {
    if (wishes[rank].color >= no_color) continue;
    throw Error(Status::invalid_argument, "rank ", rank, "'s color ", wishes[rank].color,
                " is negative, and not VENTURI_SPLIT_NOCOLOR");
  }
  const MakeOrigin make_origin =
      parent->is_on_mpi() ? split_by_mpi(*parent, color, key)
                          : split_by_rendezvous(bootstrap, color, wishes, parent->device());
  return make_origin ? std::make_shared<Communicator>(make_origin, read_options) : nullptr;
}

}  // namespace venturi
