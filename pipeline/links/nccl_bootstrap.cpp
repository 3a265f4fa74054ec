#include <algorithm>

#include "base/device.hpp"
#include "base/waiting.hpp"
#include "pipeline/links/nccl.hpp"
#include "pipeline/links/nccl_library.hpp"

namespace venturi {
namespace {

/// Freeing pinned memory waits for all kernels, and one of the program's may be waiting for a rank
/// that waits for us. So the few blocks that gathers need are kept.
class SpareBlocks {
 public:
  static SpareBlocks& instance() {
    static auto* const spares = new SpareBlocks;
    return *spares;
  }

  Block take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    while (!blocks_.empty()) {
      Block block = std::move(blocks_.back());
      blocks_.pop_back();
      // A device reset takes a block away.
      if (block.size() >= bytes && !locate(block.data()).pageable) return block;
      block.abandon();
    }
    return {MemorySpace::pinned, std::max(2 * bytes, 64 * kib)};
  }

  void give_back(Block block) {
    const std::lock_guard lock(mutex_);
    blocks_.push_back(std::move(block));
  }

 private:
  std::mutex mutex_;
  std::vector<Block> blocks_;
};

/// Borrows the communicator, which may be a non-blocking one.
class BootstrapOverNccl final : public Bootstrap {
 public:
  BootstrapOverNccl(ncclComm_t communicator, double timeout_seconds,
                    std::shared_ptr<NcclLease> lease)
      : communicator_(communicator), timeout_seconds_(timeout_seconds), lease_(std::move(lease)) {
    lease_->is_out_of_step = true;
    const auto use = lease_->use();
    VENTURI_NCCL(CommUserRank, communicator, &rank_);
    VENTURI_NCCL(CommCount, communicator, &ranks_);
    VENTURI_NCCL(CommCuDevice, communicator, &device_);
    stream_ = make_own_stream(device_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }
  [[nodiscard]] int device() const { return device_; }

 private:
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override {
    lease_->is_out_of_step = true;
    const DeviceScope scope(device_);
    const size_t bytes = bytes_each * static_cast<size_t>(ranks_);
    Block records = stream_ ? SpareBlocks::instance().take(bytes) : Block(MemorySpace::host, bytes);
    u8* own = records.data() + bytes_each * static_cast<size_t>(rank_);
    std::memcpy(own, mine, bytes_each);
    try {
      start(own, records.data(), bytes_each);
      for (const Deadline deadline(timeout_seconds_); !finished(); deadline.pause()) {
        if (deadline.expired()) throw_start_up_timeout(deadline);
      }
    } catch (...) {
      records.abandon();  // NCCL's kernel may still write it.
      throw;
    }
    lease_->is_out_of_step = false;
    std::memcpy(all, records.data(), bytes);
    if (stream_) SpareBlocks::instance().give_back(std::move(records));
  }

  void start(const u8* own, u8* all, size_t bytes_each) {
    const auto use = lease_->use();
    VENTURI_NCCL(AllGather, own, all, bytes_each, ncclUint8, communicator_, stream_.get());
  }

  bool finished() {
    const auto use = lease_->use();
    ncclResult_t state = ncclSuccess;
    VENTURI_NCCL(CommGetAsyncError, communicator_, &state);
    check_nccl(state, "ncclAllGather");
    if (state != ncclSuccess) return false;
    // Some releases keep a non-blocking call's job in its thread's storage until the next call.
    VENTURI_NCCL(CommCount, communicator_, &ranks_);
    return !stream_ || stream_idle(stream_.get());
  }

  ncclComm_t communicator_;
  double timeout_seconds_;
  std::shared_ptr<NcclLease> lease_;
  std::shared_ptr<CUstream_st> stream_;  ///< Null without a device.
  int rank_ = 0;
  int ranks_ = 0;
  int device_ = no_device;
};

}  // namespace

NcclBootstrap make_nccl_bootstrap(ncclComm* communicator, double timeout_seconds,
                                  std::shared_ptr<NcclLease> lease) {
  auto bootstrap =
      std::make_unique<BootstrapOverNccl>(communicator, timeout_seconds, std::move(lease));
  const int device = bootstrap->device();
  return {std::move(bootstrap), device};
}

}  // namespace venturi
