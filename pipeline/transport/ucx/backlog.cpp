#include "pipeline/transport/ucx/backlog.hpp"

#include <algorithm>

namespace venturi {

bool Backlog::grow(size_t limit_bytes) {
  if (load_relaxed(ring_.backlog_bytes) >= limit_bytes ||
      full_since_.elapsed_seconds() < backlog_delay_seconds) {
    return false;
  }
  const std::optional<size_t> bytes = worker_.waiting_bytes(tag_);
  if (!bytes) return false;
  // Without memory the frame waits for its slot.
  std::unique_ptr<u8[]> data(new (std::nothrow) u8[*bytes]);
  if (!data) return false;
  add_release(ring_.backlog_bytes, *bytes);
  UcxRequest request = worker_.receive(data.get(), *bytes, tag_);
  frames_.push_back({std::move(data), *bytes, std::move(request)});
  return true;
}

void Backlog::deliver(std::span<u8> slot, const std::function<void()>& publish) {
  const Frame& frame = frames_.front();
  std::memcpy(slot.data(), frame.data.get(), std::min(frame.bytes, slot.size()));
  publish();
  add_release(ring_.backlog_bytes, -u64{frame.bytes});
  frames_.pop_front();
}

}  // namespace venturi
