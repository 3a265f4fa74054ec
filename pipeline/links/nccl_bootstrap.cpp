#include "base/cuda.hpp"
#include "base/device.hpp"
#include "base/waiting.hpp"
#include "pipeline/links/nccl.hpp"
#include "pipeline/links/nccl_library.hpp"

namespace venturi {
namespace {

/// Borrows the communicator, which may be a non-blocking one.
class BootstrapOverNccl final : public Bootstrap {
 public:
  BootstrapOverNccl(ncclComm_t communicator, double timeout_seconds)
      : communicator_(communicator), timeout_seconds_(timeout_seconds) {
    VENTURI_NCCL(CommUserRank, communicator, &rank_);
    VENTURI_NCCL(CommCount, communicator, &ranks_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }

 private:
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override {
    Block records(MemorySpace::pinned, bytes_each * static_cast<size_t>(ranks_));
    u8* own = records.data() + bytes_each * static_cast<size_t>(rank_);
    std::memcpy(own, mine, bytes_each);
    VENTURI_NCCL(AllGather, own, records.data(), bytes_each, ncclUint8, communicator_,
                 stream_.get());
    const Deadline deadline(timeout_seconds_);
    try {
      while (!finished()) {
        if (deadline.expired()) throw_start_up_timeout(deadline);
        deadline.pause();
      }
    } catch (...) {
      records.abandon();  // Freeing it would wait for NCCL's kernel.
      throw;
    }
    std::memcpy(all, records.data(), records.size());
  }

  bool finished() {
    ncclResult_t state = ncclSuccess;
    VENTURI_NCCL(CommGetAsyncError, communicator_, &state);
    check_nccl(state, "ncclAllGather");
    return state == ncclSuccess && stream_idle(stream_.get());
  }

  ncclComm_t communicator_;
  double timeout_seconds_;
  Stream stream_ = make_stream();
  int rank_ = 0;
  int ranks_ = 0;
};

}  // namespace

NcclBootstrap make_nccl_bootstrap(ncclComm* communicator, double timeout_seconds) {
  int device = no_device;
  VENTURI_NCCL(CommCuDevice, communicator, &device);
  const DeviceScope scope(device);
  return {std::make_unique<BootstrapOverNccl>(communicator, timeout_seconds), device};
}

}  // namespace venturi
