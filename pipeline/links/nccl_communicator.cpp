#include <array>
#include <utility>

#include "base/cuda.hpp"
#include "base/device.hpp"
#include "base/waiting.hpp"
#include "pipeline/links/nccl.hpp"
#include "pipeline/links/nccl_calls.hpp"

namespace venturi {
namespace {

class OwnCommunicator final : public NcclCommunicator {
 public:
  explicit OwnCommunicator(Bootstrap& bootstrap) {
    ncclUniqueId id{};
    bootstrap.together([&] {
      if (bootstrap.rank() == 0) VENTURI_NCCL(GetUniqueId, &id);
    });
    id = bootstrap.gather(id).front();
    VENTURI_NCCL(CommInitRank, &handle_, bootstrap.ranks(), id, bootstrap.rank());
  }

  /// NCCL's destroy waits until every graph that captured the communicator is gone, which would be
  /// for ever if the program destroys them later. Such a communicator is leaked.
  ~OwnCommunicator() override {
    if (handle_ != nullptr && graphs_are_gone()) nccl().ncclCommDestroy(handle_);
  }

  OwnCommunicator(const OwnCommunicator&) = delete;
  OwnCommunicator& operator=(const OwnCommunicator&) = delete;

  std::unique_ptr<OrderedTransport> make_transport(Bootstrap& bootstrap,
                                                   double timeout_seconds) override;

  void prepare_handovers(size_t bytes, double timeout_seconds) override {
    const Block scratch(MemorySpace::device, bytes);
    const Stream stream = make_stream();
    int rank = 0;
    int ranks = 0;
    VENTURI_NCCL(CommUserRank, handle_, &rank);
    VENTURI_NCCL(CommCount, handle_, &ranks);
    u8* all = scratch.data();
    // NCCL picks its algorithm by the size. Broadcast and reduce have only the ring.
    for (size_t count = bytes / static_cast<size_t>(ranks); count > 0; count /= 16) {
      u8* own = all + count * static_cast<size_t>(rank);
      VENTURI_NCCL(AllReduce, all, all, count * static_cast<size_t>(ranks), ncclUint8, ncclSum,
                   handle_, stream.get());
      VENTURI_NCCL(ReduceScatter, all, own, count, ncclUint8, ncclSum, handle_, stream.get());
      VENTURI_NCCL(AllGather, own, all, count, ncclUint8, handle_, stream.get());
    }
    VENTURI_NCCL(Broadcast, all, all, 1, ncclUint8, 0, handle_, stream.get());
    await_start_up([&] { return stream_idle(stream.get()); }, timeout_seconds);
  }

  void hand_over(std::span<const Operation> operations) override {
    in_nccl_group([&] {
      for (const Operation& operation : operations) {
        attach_to_graph(operation.stream, graph_token_);
        enqueue_on_nccl(operation, handle_);
      }
    });
  }

  void check() override {
    ncclResult_t state = ncclSuccess;
    VENTURI_NCCL(CommGetAsyncError, handle_, &state);
    check_nccl(state, "a transfer by NCCL");
  }

  /// NCCL's abort waits for the graphs too, but only after it has ended the kernels.
  void abort() noexcept override {
    ncclComm_t handle = std::exchange(handle_, nullptr);
    if (handle == nullptr) return;
    if (graphs_are_gone()) {
      nccl().ncclCommAbort(handle);
    } else {
      std::thread(nccl().ncclCommAbort, handle).detach();
    }
  }

  [[nodiscard]] ncclComm_t get() const { return handle_; }

 private:
  /// Aborts if the wait fails, or freeing what NCCL's kernels use would wait for them.
  void await_start_up(const std::function<bool()>& finished, double timeout_seconds) {
    try {
      for (const Deadline deadline(timeout_seconds); !finished(); deadline.pause()) {
        check();
        if (deadline.expired()) throw_start_up_timeout(deadline);
      }
    } catch (...) {
      abort();
      throw;
    }
  }

  [[nodiscard]] bool graphs_are_gone() const {
    // CUDA tells of a destroyed graph from a thread of its own, a little later.
    const Deadline deadline(0.1);
    while (graph_token_.use_count() > 1 && !deadline.expired()) deadline.pause();
    return graph_token_.use_count() == 1;
  }

  ncclComm_t handle_ = nullptr;
  std::shared_ptr<void> graph_token_ = std::make_shared<int>();
};

class NcclTransport final : public OrderedTransport {
 public:
  explicit NcclTransport(OwnCommunicator& communicator) : communicator_(communicator) {
    for (Event& event : done_) event = make_event();
  }

  void launch(std::span<const Transfer> round) override {
    in_nccl_group([&] {
      for (const Transfer& transfer : round) {
        if (transfer.source != nullptr) {
          VENTURI_NCCL(Send, transfer.source, transfer.bytes, ncclUint8, transfer.ring.peer,
                       communicator_.get(), stream_.get());
        } else {
          VENTURI_NCCL(Recv, transfer.destination, transfer.bytes, ncclUint8, transfer.ring.peer,
                       communicator_.get(), stream_.get());
        }
      }
    });
    VENTURI_CUDA(cudaEventRecord(done_[launched_++ % max_rounds].get(), stream_.get()));
  }

  bool retire() override {
    const bool done = has_passed(done_[retired_ % max_rounds]);
    communicator_.check();
    if (done) ++retired_;
    return done;
  }

  void abort() noexcept override { communicator_.abort(); }

 private:
  OwnCommunicator& communicator_;
  Stream stream_ = make_stream();
  std::array<Event, max_rounds> done_;
  u64 launched_ = 0;
  u64 retired_ = 0;
};

std::unique_ptr<OrderedTransport> OwnCommunicator::make_transport(Bootstrap& bootstrap,
                                                                  double timeout_seconds) {
  constexpr size_t greeting_bytes = 16;
  std::unique_ptr<NcclTransport> transport;
  Block greetings;
  bootstrap.together([&] {
    transport = std::make_unique<NcclTransport>(*this);
    greetings = Block(MemorySpace::pinned, greeting_bytes * static_cast<size_t>(bootstrap.ranks()));
  });
  std::memset(greetings.data(), 0, greetings.size());
  const auto greeting_of = [&](int rank) {
    return greetings.data() + greeting_bytes * static_cast<size_t>(rank);
  };
  std::vector<Transfer> round;
  for (int peer = 0; peer < bootstrap.ranks(); ++peer) {
    if (peer == bootstrap.rank()) continue;
    const RingId ring{peer, Channel::direct};
    round.push_back({ring, greeting_of(bootstrap.rank()), nullptr, greeting_bytes});
    round.push_back({ring, nullptr, greeting_of(peer), greeting_bytes});
  }
  transport->launch(round);
  await_start_up([&] { return transport->retire(); }, timeout_seconds);
  return transport;
}

}  // namespace

std::string why_no_nccl() {
  try {
    nccl();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

std::unique_ptr<NcclCommunicator> make_nccl_communicator(Bootstrap& bootstrap) {
  return std::make_unique<OwnCommunicator>(bootstrap);
}

void group_handovers(const std::function<void()>& calls) { in_nccl_group(calls); }

}  // namespace venturi
