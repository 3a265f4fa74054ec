#include "pipeline/transport/ipc/segment.hpp"

#include <unistd.h>

#include <map>
#include <mutex>
#include <random>

namespace venturi {
namespace {

struct OwnSegments {
  std::mutex mutex;
  std::map<u64, std::weak_ptr<u8>> by_address;
};

OwnSegments& own_segments() {
  static auto* const segments = new OwnSegments;
  return *segments;
}

/// The pid tells a forked child from its parent, and the random part one container from another.
u64 process_identity() {
  static const u64 random = std::random_device()();
  return random << 32 | static_cast<u32>(getpid());
}

}  // namespace

SegmentHandle announce_segment(const std::shared_ptr<u8>& memory, int device) {
  const auto address = reinterpret_cast<u64>(memory.get());
  const std::lock_guard lock(own_segments().mutex);
  std::erase_if(own_segments().by_address,
                [](const auto& entry) { return entry.second.expired(); });
  own_segments().by_address[address] = memory;
  return {.process = process_identity(), .address = address, .pid = getpid(), .device = device};
}

std::shared_ptr<u8> find_own_segment(const SegmentHandle& handle, size_t offset) {
  if (handle.process != process_identity()) return nullptr;
  const std::lock_guard lock(own_segments().mutex);
  std::shared_ptr<u8> memory(own_segments().by_address.at(handle.address));
  return {memory, memory.get() + offset};
}

}  // namespace venturi
