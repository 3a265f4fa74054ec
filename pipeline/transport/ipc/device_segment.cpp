#include "base/device.hpp"
#include "base/error.hpp"
#include "pipeline/transport/ipc/segment.hpp"

#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#include "base/postponed_frees.hpp"

namespace venturi {
namespace {

class DeviceSegment final : public Segment {
 public:
  explicit DeviceSegment(size_t bytes) {
    const auto block = std::make_shared<Block>(MemorySpace::device, bytes);
    memory_ = {block, block->data()};
    handle_ = announce_segment(memory_, find_devices().current);
    cudaIpcMemHandle_t exported;
    VENTURI_CUDA(cudaIpcGetMemHandle(&exported, memory_.get()));
    static_assert(sizeof(exported) == sizeof(handle_.cuda_handle));
    store(handle_.cuda_handle, exported);
  }

  [[nodiscard]] u8* data() const override { return memory_.get(); }
  [[nodiscard]] SegmentHandle handle() const override { return handle_; }

  void write(size_t offset, const void* from, size_t bytes) override {
    const Stream stream = make_stream();
    VENTURI_CUDA(
        cudaMemcpyAsync(data() + offset, from, bytes, cudaMemcpyHostToDevice, stream.get()));
    VENTURI_CUDA(cudaStreamSynchronize(stream.get()));
  }

 private:
  std::shared_ptr<u8> memory_;
  SegmentHandle handle_{};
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
  // CUDA IPC refuses the process's own memory.
  if (std::shared_ptr<u8> own = find_own_segment(handle, offset)) {
    enable_access_to(handle.device);
    return own;
  }
  void* start = nullptr;
  VENTURI_CUDA(cudaIpcOpenMemHandle(&start, load<cudaIpcMemHandle_t>(handle.cuda_handle),
                                    cudaIpcMemLazyEnablePeerAccess));
  return {static_cast<u8*>(start) + offset,
          [start](u8*) { free_or_postpone([start] { cudaIpcCloseMemHandle(start); }); }};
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
