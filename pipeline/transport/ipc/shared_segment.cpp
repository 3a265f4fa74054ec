#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/device.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/postponed_frees.hpp"
#include "pipeline/transport/ipc/segment.hpp"

namespace venturi {
namespace {

std::shared_ptr<u8> map_part(const Descriptor& file, size_t offset, size_t bytes) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                       static_cast<off_t>(offset));
  if (address == MAP_FAILED) throw_errno(concat("mapping ", bytes, " bytes of shared memory"));
  return {static_cast<u8*>(address), [bytes](u8* start) { munmap(start, bytes); }};
}

std::shared_ptr<u8> pinned(std::shared_ptr<u8> mapping, size_t bytes, int device) {
  if (device == no_device) return mapping;
  // Unpinned before it is unmapped.
  return {mapping.get(), [mapping, pin = pin_for_device(mapping.get(), bytes)](u8*) mutable {
            free_or_postpone([mapping, pin = std::move(pin)]() mutable { pin.reset(); });
          }};
}

class SharedSegment final : public Segment {
 public:
  SharedSegment(size_t bytes, int device) : file_(make_memory_file("venturi", bytes)) {
    pages_ = map_part(file_, 0, bytes);
    memory_ = pinned(pages_, bytes, device);
    handle_ = announce_segment(memory_, device);
    handle_.descriptor = file_.get();
  }

  [[nodiscard]] u8* data() const override { return memory_.get(); }

  [[nodiscard]] SegmentHandle handle() const override { return handle_; }

  void write(size_t offset, const void* from, size_t bytes) override {
    std::memcpy(data() + offset, from, bytes);
  }

  [[nodiscard]] std::shared_ptr<void> pages() const override { return pages_; }

  void withdraw() override { file_ = {}; }

 private:
  Descriptor file_;
  std::shared_ptr<u8> pages_;
  std::shared_ptr<u8> memory_;
  SegmentHandle handle_{};
};

}  // namespace

std::unique_ptr<Segment> make_shared_segment(size_t bytes, int device) {
  return std::make_unique<SharedSegment>(bytes, device);
}

std::shared_ptr<u8> attach_shared_segment(const SegmentHandle& handle, const Descriptor* file,
                                          size_t offset, size_t bytes, int device) {
  if (file != nullptr) return pinned(map_part(*file, offset, bytes), bytes, device);
  // The owner's own mapping serves, unless it is not pinned and has to be.
  const bool usable = device == no_device || handle.device != no_device;
  if (auto own = usable ? find_own_segment(handle, offset) : nullptr) return own;
  const std::string path = concat("/proc/", handle.pid, "/fd/", handle.descriptor);
  const Descriptor opened(open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (!opened) throw_errno(concat("opening another rank's shared memory at ", path));
  return pinned(map_part(opened, offset, bytes), bytes, device);
}

}  // namespace venturi
