#include "dropin/mpi/buffers.hpp"

#include <link.h>
#include <unistd.h>

#include <atomic>

#include "base/shared_library.hpp"
#include "dropin/mpi/cuda_awareness.hpp"
#if VENTURI_WITH_CUDA
#include <cuda.h>
#endif

namespace venturi::dropin {
namespace {

#if VENTURI_WITH_CUDA
using GetAttributes = decltype(cuPointerGetAttributes);

/// Null until the program has loaded the driver. Looking is slow, so it is done only after a load.
GetAttributes* driver_function() {
  static std::atomic<GetAttributes*> function = nullptr;
  static std::atomic<u64> loads_seen = 0;
  if (function.load() != nullptr) return function;
  u64 loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* count) {
        *static_cast<u64*>(count) = info->dlpi_adds;
        return 1;
      },
      &loads);
  if (loads != loads_seen && SharedLibrary::is_loaded("libcuda.so.1")) {
    function = SharedLibrary("libcuda.so.1").find<GetAttributes>("cuPointerGetAttributes");
  }
  loads_seen = loads;
  return function;
}

bool has_driver() { return driver_function() != nullptr; }

Location ask_driver(const void* pointer) {
  unsigned type = 0;
  int device = no_device;
  unsigned managed = 0;
  std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                           CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, 3> values = {&type, &device, &managed};
  const CUresult result = driver_function()(attributes.size(), attributes.data(), values.data(),
                                            reinterpret_cast<CUdeviceptr>(pointer));
  if (result != CUDA_SUCCESS || type != CU_MEMORYTYPE_DEVICE) return {};
  return {device, false, managed != 0};
}
#else
bool has_driver() { return false; }

Location ask_driver(const void* /*pointer*/) { return {}; }
#endif

}  // namespace

bool MpiBuffer::is_valid() const {
  return !is_used() || (count >= 0 && type != MPI_DATATYPE_NULL && type != MPI_Datatype{});
}

u64 MpiBuffer::block_bytes() const {
  MPI_Count size = 0;
  if (is_used()) PMPI_Type_size_x(type, &size);
  return static_cast<u64>(size) * static_cast<u64>(count);
}

std::span<u8> MpiBuffer::extent() const {
  if (block_bytes() == 0) return {};
  MPI_Aint lowest = 0;
  MPI_Aint stride = 0;
  MPI_Aint reach = 0;
  PMPI_Type_get_extent(type, &lowest, &stride);
  PMPI_Type_get_true_extent(type, &lowest, &reach);
  const MPI_Aint to_last = (static_cast<MPI_Aint>(count) * blocks - 1) * stride;
  return {same_bits<u8*>(same_bits<MPI_Aint>(start) + lowest + std::min<MPI_Aint>(to_last, 0)),
          static_cast<size_t>(std::abs(to_last) + reach)};
}

Location MpiBuffer::location() const {
  if (!has_driver()) return {};
  const std::span<u8> data = extent();
  return data.empty() ? Location{} : ask_driver(data.data());
}

// The second file is that of Linux under Windows.
bool machine_has_gpu() {
  return VENTURI_WITH_CUDA != 0 &&
         (access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0);
}

bool may_need_host_copies() {
  static const bool is_possible = machine_has_gpu() && !mpi_is_cuda_aware();
  return is_possible && has_driver();
}

// An output is copied in too: it may be the input as well, and its type may have holes.
HostCopy::HostCopy(const MpiBuffer& buffer) : start_(const_cast<void*>(buffer.start)) {
  const Location location = buffer.location();
  if (location.device == no_device || location.managed) return;
  device_ = location.device;
  original_ = buffer.extent();
  copy_.resize(original_.size());
  const DeviceScope scope(device_);
  copy_memory(MemorySpace::device, copy_.data(), original_.data(), copy_.size());
  start_ = same_bits<void*>(same_bits<uintptr_t>(start_) - same_bits<uintptr_t>(original_.data()) +
                            same_bits<uintptr_t>(copy_.data()));
}

void HostCopy::write_back() const {
  if (copy_.empty()) return;
  const DeviceScope scope(device_);
  copy_memory(MemorySpace::device, original_.data(), copy_.data(), copy_.size());
}

}  // namespace venturi::dropin
