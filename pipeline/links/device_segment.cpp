#include "base/device.hpp"
#include "pipeline/links/segment.hpp"

#if VENTURI_WITH_CUDA
#include <map>
#include <mutex>

#include "base/cuda.hpp"

namespace venturi {
namespace {

/// CUDA IPC refuses the process's own memory, so its other ranks find segments here. They share
/// the ownership, as an importing process does.
class OwnSegments {
 public:
  static OwnSegments& instance() {
    static auto* const segments = new OwnSegments;
    return *segments;
  }

  void add(const std::shared_ptr<Block>& block) {
    const std::lock_guard lock(mutex_);
    std::erase_if(blocks_, [](const auto& entry) { return entry.second.expired(); });
    blocks_[reinterpret_cast<u64>(block->data())] = block;
  }

  std::shared_ptr<Block> find(u64 address) {
    const std::lock_guard lock(mutex_);
    return std::shared_ptr<Block>(blocks_.at(address));
  }

 private:
  std::mutex mutex_;
  std::map<u64, std::weak_ptr<Block>> blocks_;
};

class DeviceSegment final : public Segment {
 public:
  explicit DeviceSegment(size_t bytes) : block_(std::make_shared<Block>(MemorySpace::device, bytes)) {
    OwnSegments::instance().add(block_);
  }

  [[nodiscard]] u8* data() const override { return block_->data(); }

  [[nodiscard]] SegmentHandle handle() const override {
    SegmentHandle handle{.process = process_identity(),
                         .key = reinterpret_cast<u64>(data()),
                         .device = find_devices().current};
    cudaIpcMemHandle_t exported;
    VENTURI_CUDA(cudaIpcGetMemHandle(&exported, data()));
    static_assert(sizeof(exported) == sizeof(handle.cuda_handle));
    store(handle.cuda_handle, exported);
    return handle;
  }

  void write(size_t offset, const void* from, size_t bytes) override {
    const Stream stream = make_stream();
    VENTURI_CUDA(cudaMemcpyAsync(data() + offset, from, bytes, cudaMemcpyHostToDevice, stream.get()));
    VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  }

 private:
  std::shared_ptr<Block> block_;
};

void enable_access_to(int device) {
  if (device == find_devices().current) return;
  const cudaError_t result = cudaDeviceEnablePeerAccess(device, 0);
  if (result == cudaErrorPeerAccessAlreadyEnabled) {
    cudaGetLastError();
  } else {
    check_cuda(result, "cudaDeviceEnablePeerAccess");
  }
}

}  // namespace

std::unique_ptr<Segment> make_device_segment(size_t bytes) {
  return std::make_unique<DeviceSegment>(bytes);
}

std::shared_ptr<u8> attach_device_segment(const SegmentHandle& handle, size_t offset) {
  if (handle.process == process_identity()) {
    enable_access_to(handle.device);
    const std::shared_ptr<Block> block = OwnSegments::instance().find(handle.key);
    return {block, block->data() + offset};
  }
  void* start = nullptr;
  VENTURI_CUDA(cudaIpcOpenMemHandle(&start, load<cudaIpcMemHandle_t>(handle.cuda_handle),
                                    cudaIpcMemLazyEnablePeerAccess));
  return {static_cast<u8*>(start) + offset, [start](u8*) { cudaIpcCloseMemHandle(start); }};
}

}  // namespace venturi
#else
namespace venturi {

std::unique_ptr<Segment> make_device_segment(size_t /*bytes*/) { throw_no_cuda(); }

std::shared_ptr<u8> attach_device_segment(const SegmentHandle& /*handle*/, size_t /*offset*/) {
  throw_no_cuda();
}

}  // namespace venturi
#endif
