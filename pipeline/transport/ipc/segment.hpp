// Memory that one rank owns and others of its host write: on its GPU, or in shared host memory.
#pragma once

#include <memory>

#include "base/descriptor.hpp"
#include "base/portable.hpp"

namespace venturi {

/// How another rank finds a segment. It can be copied as bytes.
struct SegmentHandle {
  u64 process;
  u64 address;
  int pid;
  int descriptor;
  int device;
  u8 cuda_handle[64];
};

class Segment {
 public:
  virtual ~Segment() = default;

  [[nodiscard]] virtual u8* data() const = 0;
  [[nodiscard]] virtual SegmentHandle handle() const = 0;

  /// Complete when it returns.
  virtual void write(size_t offset, const void* from, size_t bytes) = 0;

  /// Keeps host memory mapped, but not pinned. Letting go of it makes no call to CUDA.
  [[nodiscard]] virtual std::shared_ptr<void> pages() const { return nullptr; }

  /// Makes the handle useless, once all who should have attached.
  virtual void withdraw() {}
};

/// Lets other ranks of this process find `memory`, and starts the handle for them.
SegmentHandle announce_segment(const std::shared_ptr<u8>& memory, int device);

/// Shares a segment of this process from `offset` on. Null for that of another process.
std::shared_ptr<u8> find_own_segment(const SegmentHandle& handle, size_t offset);

/// An anonymous file, so it has no name that another user could open, and is gone with the last
/// process that maps it, however that ends. With a `device`, it is pinned for that GPU.
std::unique_ptr<Segment> make_shared_segment(size_t bytes, int device);

/// Maps a part of a shared segment. `offset` is a multiple of the page size. Unless its `file` is
/// given, its owner's process must be visible.
std::shared_ptr<u8> attach_shared_segment(const SegmentHandle& handle, const Descriptor* file,
                                          size_t offset, size_t bytes, int device);

/// On the current device.
std::unique_ptr<Segment> make_device_segment(size_t bytes);

/// Lets the current device address a device segment from `offset` on.
std::shared_ptr<u8> attach_device_segment(const SegmentHandle& handle, size_t offset);

}  // namespace venturi
