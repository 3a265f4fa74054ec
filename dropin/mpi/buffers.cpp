#include "dropin/mpi/buffers.hpp"

#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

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

/// Most short messages are there, or in the program's own data, and asking the driver would take
/// longer than MPI does to send them.
bool is_in_heap_or_stack(const void* pointer) {
  static const uintptr_t program = getauxval(AT_PHDR);
  const auto address = same_bits<uintptr_t>(pointer);
  if (address >= program && address < same_bits<uintptr_t>(sbrk(0))) return true;
  static thread_local const std::span<u8> stack = [] {
    void* lowest = nullptr;
    size_t bytes = 0;
    if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &lowest, &bytes);
      pthread_attr_destroy(&attributes);
    }
    return std::span(static_cast<u8*>(lowest), bytes);
  }();
  // Only the part that is in use is sure to be the stack's.
  const auto frame = same_bits<uintptr_t>(__builtin_frame_address(0));
  const auto lowest = same_bits<uintptr_t>(stack.data());
  return lowest <= frame && frame <= address && address < lowest + stack.size();
}

bool is_type(MPI_Datatype type) { return type != MPI_DATATYPE_NULL && type != MPI_Datatype{}; }

u64 bytes_of(MPI_Count count, MPI_Datatype type) {
  MPI_Count size = 0;
  if (count != 0) PMPI_Type_size_x(type, &size);
  return static_cast<u64>(size) * static_cast<u64>(count);
}

MPI_Datatype type_of_part(const MpiBuffer& buffer, int block) {
  return buffer.parts->types ? (*buffer.parts->types)[block] : buffer.type;
}

[[gnu::noinline]] bool has_valid_parts(const MpiBuffer& buffer) {
  const auto& [counts, displacements, types] = *buffer.parts;
  if (counts.is_null() || (displacements && displacements->is_null())) return false;
  if (types ? *types == nullptr : !is_type(buffer.type)) return false;
  for (int block = 0; block < buffer.blocks; ++block) {
    if (counts[block] < 0 || (counts[block] > 0 && !is_type(type_of_part(buffer, block))))
      return false;
  }
  return true;
}

[[gnu::noinline]] u64 bytes_of_parts(const MpiBuffer& buffer) {
  u64 bytes = 0;
  MPI_Count count = 0;
  for (int block = 0; block < buffer.blocks; ++block) {
    if (buffer.parts->types) {
      bytes += buffer.block_bytes(block);
    } else {
      count += buffer.parts->counts[block];
    }
  }
  return bytes + bytes_of(count, buffer.type);
}

/// One for each part that has data, or one for a buffer without parts.
std::vector<std::span<u8>> extents_of(const MpiBuffer& buffer) {
  std::vector<std::span<u8>> extents;
  for (const MpiBuffer& part : buffer.parts != nullptr ? buffer.split() : std::vector{buffer}) {
    if (const std::span<u8> extent = part.extent(); !extent.empty()) extents.push_back(extent);
  }
  return extents;
}

std::span<u8> hull_of(const std::vector<std::span<u8>>& extents) {
  if (extents.empty()) return {};
  uintptr_t lowest = ~uintptr_t{0};
  uintptr_t end = 0;
  for (const std::span<u8> extent : extents) {
    lowest = std::min(lowest, same_bits<uintptr_t>(extent.data()));
    end = std::max(end, same_bits<uintptr_t>(extent.data()) + extent.size());
  }
  return {same_bits<u8*>(lowest), end - lowest};
}

[[gnu::noinline]] bool is_only_on_device(const MpiBuffer& buffer) {
  const Location location = buffer.location();
  return location.device != no_device && !location.managed;
}

}  // namespace

// MPI_Count and MPI_Aint need not be the same type as std::int64_t.
std::int64_t MpiNumbers::operator[](int index) const {
  if (!is_wide_) return static_cast<const int*>(numbers_)[index];
  std::int64_t number = 0;
  std::memcpy(&number, static_cast<const std::int64_t*>(numbers_) + index, sizeof(number));
  return number;
}

bool MpiBuffer::is_valid() const {
  return !is_used() || (parts != nullptr ? has_valid_parts(*this) : count >= 0 && is_type(type));
}

bool MpiBuffer::is_empty() const {
  if (!is_used()) return true;
  if (parts == nullptr) return count == 0;
  if (parts->counts.is_null()) return false;
  for (int block = 0; block < blocks; ++block) {
    if (parts->counts[block] != 0) return false;
  }
  return true;
}

u64 MpiBuffer::block_bytes(int block) const {
  if (!is_used()) return 0;
  if (parts == nullptr) return bytes_of(count, type);
  const MPI_Count own = parts->counts[block];
  return own == 0 ? 0 : bytes_of(own, type_of_part(*this, block));
}

u64 MpiBuffer::bytes() const {
  if (!is_used()) return 0;
  return parts != nullptr ? bytes_of_parts(*this) : bytes_of(count * blocks, type);
}

std::vector<MpiBuffer> MpiBuffer::split() const {
  std::vector<MpiBuffer> all(is_used() ? static_cast<size_t>(blocks) : 0);
  if (is_empty()) return all;
  MPI_Aint lowest = 0;
  MPI_Aint stride = 1;
  if (parts == nullptr || !parts->types) PMPI_Type_get_extent(type, &lowest, &stride);
  MPI_Count next = 0;
  for (int block = 0; block < blocks; ++block) {
    const MPI_Count own = parts != nullptr ? parts->counts[block] : count;
    if (own == 0) continue;
    if (parts != nullptr && parts->displacements) next = (*parts->displacements)[block];
    all[static_cast<size_t>(block)] = {
        same_bits<const void*>(same_bits<MPI_Aint>(start) + static_cast<MPI_Aint>(next) * stride),
        own, parts != nullptr ? type_of_part(*this, block) : type, 1};
    next += own;
  }
  return all;
}

std::span<u8> MpiBuffer::extent() const {
  if (parts != nullptr) return hull_of(extents_of(*this));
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
[[gnu::noinline]] bool machine_has_gpu() {
  return VENTURI_WITH_CUDA != 0 &&
         (access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0);
}

bool mpi_misses_gpu() {
  static const bool misses = machine_has_gpu() && !mpi_is_cuda_aware();
  return misses;
}

bool may_need_host_copies() { return mpi_misses_gpu() && has_driver(); }

bool needs_host_copy(const MpiBuffer& buffer) {
  return mpi_misses_gpu() && !is_in_heap_or_stack(buffer.start) &&
         is_only_on_device(MpiBuffer(buffer));
}

// An output is copied in too: it may be the input as well, and its type may have holes.
HostCopy::HostCopy(const MpiBuffer& buffer) : start_(const_cast<void*>(buffer.start)) {
  const Location location = buffer.location();
  if (location.device == no_device || location.managed) return;
  device_ = location.device;
  originals_ = extents_of(buffer);
  const std::span<u8> hull = hull_of(originals_);
  lowest_ = hull.data();
  // Parts may be far apart, and pages that nothing touches cost nothing.
  copy_ = std::make_unique_for_overwrite<u8[]>(hull.size());
  const DeviceScope scope(device_);
  for (const std::span<u8> part : originals_)
    copy_memory(MemorySpace::device, copy_of(part.data()), part.data(), part.size());
  start_ = copy_of(start_);
}

void HostCopy::write_back() const {
  if (!copy_) return;
  const DeviceScope scope(device_);
  for (const std::span<u8> part : originals_)
    copy_memory(MemorySpace::device, part.data(), copy_of(part.data()), part.size());
}

u8* HostCopy::copy_of(const void* original) const {
  return same_bits<u8*>(same_bits<uintptr_t>(original) - same_bits<uintptr_t>(lowest_) +
                        same_bits<uintptr_t>(copy_.get()));
}

}  // namespace venturi::dropin
