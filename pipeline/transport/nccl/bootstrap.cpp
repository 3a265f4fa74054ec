#include <algorithm>

#include "base/driver.hpp"
#include "base/stream_reserve.hpp"
#include "base/waiting.hpp"
#include "pipeline/transport/nccl/calls.hpp"
#include "pipeline/transport/nccl/nccl.hpp"

namespace venturi {
namespace {

/// Freeing pinned memory waits for all kernels, and one of the program's may be waiting for a rank
/// that waits for us. So the few blocks that gathers need are kept. One that is not given back is
/// left to NCCL's kernel, which may still write it.
class SpareBlocks {
 public:
  static SpareBlocks& instance() {
    static auto* const spares = new SpareBlocks;
    return *spares;
  }

  std::span<u8> take(size_t bytes) {
    while (const std::optional<std::span<u8>> block = take_any()) {
      unsigned flags = 0;
      // A device reset takes a block away.
      if (block->size() >= bytes &&
          driver().cuMemHostGetFlags(&flags, block->data()) == CUDA_SUCCESS)
        return *block;
    }
    bytes = std::max(bytes, mib);
    void* start = nullptr;
    VENTURI_DRIVER(cuMemHostAlloc, &start, bytes,
                   CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    return {static_cast<u8*>(start), bytes};
  }

  void give_back(std::span<u8> block) {
    const std::lock_guard lock(mutex_);
    blocks_.push_back(block);
  }

 private:
  std::optional<std::span<u8>> take_any() {
    const std::lock_guard lock(mutex_);
    if (blocks_.empty()) return std::nullopt;
    const std::span<u8> block = blocks_.back();
    blocks_.pop_back();
    return block;
  }

  std::mutex mutex_;
  std::vector<std::span<u8>> blocks_;
};

/// Borrows the communicator, which may be a non-blocking one.
class BootstrapOverNccl final : public NcclBootstrap {
 public:
  BootstrapOverNccl(ncclComm_t communicator, double timeout_seconds,
                    std::shared_ptr<NcclLease> lease)
      : communicator_(communicator), timeout_seconds_(timeout_seconds), lease_(std::move(lease)) {
    lease_->is_out_of_step = true;
    const auto use = lease_->use();
    VENTURI_NCCL(CommUserRank, communicator, &rank_);
    VENTURI_NCCL(CommCount, communicator, &ranks_);
    VENTURI_NCCL(CommCuDevice, communicator, &device_);
    if (!driver_has(device_)) return;
    const ContextScope scope(device_);
    stream_.reset(create_stream(0), [device = device_](CUstream stream) noexcept {
      try {
        const ContextScope its_own(device);
        destroy_stream(stream);
      } catch (const Error&) {
        return;  // It has gone with its context.
      }
    });
  }

  [[nodiscard]] int device() const override { return device_; }

  void reserve_stack() override {
    if (!stream_) return;
    with_block(2, [&](std::span<u8> block) {
      const Operation to_self{.signature = {.count = 1,
                                            .expected = 1,
                                            .kind = OperationKind::swap,
                                            .type = ElementType::u8},
                              .peer = rank_,
                              .input = {block.data()},
                              .output = {block.data() + 1},
                              .stream = stream_.get()};
      run_once({&to_self, 1});
    });
  }

  void prepare_handovers(size_t bytes) override {
    with_block(bytes, [&](std::span<u8> block) {
      for (const auto& group : connecting_groups(rank_, ranks_, block, stream_.get()))
        run_once(group);
    });
  }

  void run(std::span<const Operation> group, size_t repeats) override {
    lease_->is_out_of_step = true;
    for (size_t call = 0; call < repeats; ++call) launch(group);
    await(group.front().stream);
    lease_->is_out_of_step = false;
  }

  void launch(std::span<const Operation> group) override {
    {
      const auto use = lease_->use();
      enqueue_group_on_nccl(group, communicator_);
    }
    await(nullptr);
  }

 private:
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override {
    with_block(bytes_each * static_cast<size_t>(ranks_), [&](std::span<u8> records) {
      u8* own = records.data() + bytes_each * static_cast<size_t>(rank_);
      std::memcpy(own, mine, bytes_each);
      const Operation gather{.signature = {.count = bytes_each,
                                           .kind = OperationKind::allgather,
                                           .type = ElementType::u8},
                             .input = {own},
                             .output = {records.data()},
                             .stream = stream_.get()};
      run_once({&gather, 1});
      std::memcpy(all, records.data(), records.size());
    });
  }

  void with_block(size_t bytes, const std::function<void(std::span<u8>)>& use) {
    lease_->is_out_of_step = true;
    if (stream_) {
      const ContextScope scope(device_);
      const std::span<u8> block = SpareBlocks::instance().take(bytes);
      use(block.first(bytes));
      SpareBlocks::instance().give_back(block);
    } else {
      std::vector<u8> block(bytes);
      use(block);
    }
    lease_->is_out_of_step = false;
  }

  void run_once(std::span<const Operation> group) {
    launch(group);
    await(stream_.get());
  }

  /// Without a stream, only until NCCL has launched.
  void await(CUstream stream) {
    for (const Deadline deadline(timeout_seconds_); !finished(stream); deadline.pause()) {
      if (deadline.expired()) throw_start_up_timeout(deadline);
    }
  }

  bool finished(CUstream stream) {
    const auto use = lease_->use();
    ncclResult_t state = ncclSuccess;
    VENTURI_NCCL(CommGetAsyncError, communicator_, &state);
    check_nccl(state, "a collective of NCCL's");
    if (state != ncclSuccess) return false;
    // Some releases keep a non-blocking call's job in its thread's storage until the next call.
    VENTURI_NCCL(CommCount, communicator_, &ranks_);
    if (stream == nullptr) return true;
    const CUresult result = driver().cuStreamQuery(stream);
    if (result != CUDA_ERROR_NOT_READY) check_driver(result, "cuStreamQuery");
    return result == CUDA_SUCCESS;
  }

  ncclComm_t communicator_;
  double timeout_seconds_;
  std::shared_ptr<NcclLease> lease_;
  std::shared_ptr<CUstream_st> stream_;  ///< Null without a GPU.
  int device_ = no_device;
};

}  // namespace

std::unique_ptr<NcclBootstrap> make_nccl_bootstrap(ncclComm* communicator, double timeout_seconds,
                                                   std::shared_ptr<NcclLease> lease) {
  return std::make_unique<BootstrapOverNccl>(communicator, timeout_seconds, std::move(lease));
}

}  // namespace venturi
