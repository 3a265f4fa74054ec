#include <array>
#include <utility>

#include "base/cuda.hpp"
#include "base/device.hpp"
#include "base/helper_threads.hpp"
#include "base/waiting.hpp"
#include "pipeline/transport/nccl/calls.hpp"
#include "pipeline/transport/nccl/nccl.hpp"

namespace venturi {
namespace {

/// While ranks connect, NCCL waits for ever for one that has died or stopped. So `call` runs on
/// another thread, with the current device, and is left behind if the deadline passes.
std::future<void> within_deadline(double timeout_seconds, std::function<void()> call) {
  std::future<void> done =
      run_on_helper_thread([call = std::move(call), device = find_devices().current] {
        const DeviceScope scope(device);
        call();
      });
  const Deadline deadline(timeout_seconds);
  while (done.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    if (deadline.expired()) throw_start_up_timeout(deadline);
  }
  return done;
}

class OwnCommunicator final : public NcclCommunicator {
 public:
  OwnCommunicator(Bootstrap& bootstrap, double timeout_seconds)
      : timeout_seconds_(timeout_seconds) {
    ncclUniqueId id{};
    bootstrap.together([&] {
      if (bootstrap.rank() == 0) VENTURI_NCCL(GetUniqueId, &id);
    });
    id = bootstrap.gather(id).front();
    const auto made = std::make_shared<ncclComm_t>();
    within_deadline(timeout_seconds, [made, id, rank = bootstrap.rank(),
                                      ranks = bootstrap.ranks()] {
      VENTURI_NCCL(CommInitRank, made.get(), ranks, id, rank);
    }).get();
    handle_ = *made;
  }

  /// NCCL's destroy waits until every graph that captured the communicator is gone, which would be
  /// for ever if the program destroys them later. Such a communicator is leaked.
  ~OwnCommunicator() override {
    if (handle_ != nullptr && graphs_are_gone()) nccl().ncclCommDestroy(handle_);
  }

  OwnCommunicator(const OwnCommunicator&) = delete;
  OwnCommunicator& operator=(const OwnCommunicator&) = delete;

  std::unique_ptr<RoundLauncher> make_launcher(Bootstrap& bootstrap,
                                               double timeout_seconds) override;

  void prepare_handovers(size_t bytes, double timeout_seconds) override {
    connect(bytes, timeout_seconds, [bytes](const Connecting& use) {
      for (const auto& group :
           connecting_groups(static_cast<int>(use.rank), static_cast<int>(use.ranks),
                             {use.scratch, bytes}, use.stream)) {
        enqueue_group_on_nccl(group, use.handle);
      }
    });
  }

  void run(std::span<const Operation> group, size_t repeats) override {
    run_within(timeout_seconds_, group.front().stream,
               [operations = std::vector(group.begin(), group.end()), repeats, handle = handle_] {
                 for (size_t call = 0; call < repeats; ++call)
                   enqueue_group_on_nccl(operations, handle);
               });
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
  struct Connecting {
    ncclComm_t handle;
    size_t rank;
    size_t ranks;
    u8* scratch;
    cudaStream_t stream;
  };

  /// Runs the first operations of their kind, for which NCCL connects, and waits for them.
  void connect(size_t scratch_bytes, double timeout_seconds,
               const std::function<void(const Connecting&)>& calls) {
    int rank = 0;
    int ranks = 0;
    VENTURI_NCCL(CommUserRank, handle_, &rank);
    VENTURI_NCCL(CommCount, handle_, &ranks);
    const int device = find_devices().current;
    const auto scratch = std::make_shared<Block>(MemorySpace::device, scratch_bytes);
    const std::shared_ptr<CUstream_st> stream = make_own_stream(device);
    const Connecting use{handle_, static_cast<size_t>(rank), static_cast<size_t>(ranks),
                         scratch->data(), stream.get()};
    run_within(timeout_seconds, use.stream, [use, calls, scratch, stream] { calls(use); });
  }

  /// For calls in which NCCL may connect. It waits for their work on `stream`.
  void run_within(double timeout_seconds, cudaStream_t stream, std::function<void()> calls) {
    // If the thread is left behind, it keeps the communicator too.
    ncclComm_t handle = std::exchange(handle_, nullptr);
    std::future<void> called = within_deadline(timeout_seconds, std::move(calls));
    handle_ = handle;
    try {
      called.get();
      for (const Deadline deadline(timeout_seconds); !stream_idle(stream); deadline.pause()) {
        check();
        if (deadline.expired()) throw_start_up_timeout(deadline);
      }
    } catch (...) {
      abort();  // Or freeing what NCCL's kernels use would wait for them.
      throw;
    }
  }

  [[nodiscard]] bool graphs_are_gone() const {
    // CUDA tells of a destroyed graph from a thread of its own, a little later.
    const Deadline deadline(0.1);
    while (graph_token_.use_count() > 1 && !deadline.expired()) deadline.pause();
    return graph_token_.use_count() == 1;
  }

  double timeout_seconds_;
  ncclComm_t handle_ = nullptr;
  std::shared_ptr<void> graph_token_ = std::make_shared<int>();
};

class NcclLauncher final : public RoundLauncher {
 public:
  explicit NcclLauncher(OwnCommunicator& communicator) : communicator_(communicator) {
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

std::unique_ptr<RoundLauncher> OwnCommunicator::make_launcher(Bootstrap& bootstrap,
                                                              double timeout_seconds) {
  constexpr size_t greeting_bytes = 16;
  std::unique_ptr<NcclLauncher> launcher;
  bootstrap.together([&] { launcher = std::make_unique<NcclLauncher>(*this); });
  connect(greeting_bytes * static_cast<size_t>(bootstrap.ranks()), timeout_seconds,
          [](const Connecting& use) {
            const auto greeting_of = [&](size_t rank) {
              return use.scratch + greeting_bytes * rank;
            };
            in_nccl_group([&] {
              for (size_t peer = 0; peer < use.ranks; ++peer) {
                if (peer == use.rank) continue;
                VENTURI_NCCL(Send, greeting_of(use.rank), greeting_bytes, ncclUint8,
                             static_cast<int>(peer), use.handle, use.stream);
                VENTURI_NCCL(Recv, greeting_of(peer), greeting_bytes, ncclUint8,
                             static_cast<int>(peer), use.handle, use.stream);
              }
            });
          });
  return launcher;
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

std::string nccl_release() {
  int version = 0;
  VENTURI_NCCL(GetVersion, &version);
  return concat(version / 10000, '.', version / 100 % 100, '.', version % 100);
}

std::unique_ptr<NcclCommunicator> make_nccl_communicator(Bootstrap& bootstrap,
                                                         double timeout_seconds) {
  return std::make_unique<OwnCommunicator>(bootstrap, timeout_seconds);
}

void group_handovers(const std::function<void()>& calls) { in_nccl_group(calls); }

}  // namespace venturi
