#include "pipeline/transport/message/staging.hpp"

#include <list>
#include <map>
#include <mutex>
#include <utility>

namespace venturi {
namespace {

struct Pool {
  std::mutex mutex;
  std::map<size_t, std::list<Block>> by_size;  ///< The one that was used last is first.
};

Pool& pool() {
  static auto* const instance = new Pool;
  return *instance;
}

}  // namespace

Staging::Staging(MemorySpace space, size_t bytes)
    : bytes_(bytes), is_shared_(space == MemorySpace::host), held_(space, bytes) {
  if (!is_shared_) return;
  const std::lock_guard lock(pool().mutex);
  pool().by_size[bytes_].push_back(std::exchange(held_, {}));
}

Staging::~Staging() {
  if (!is_shared_ || held_.data() != nullptr) return;
  const std::lock_guard lock(pool().mutex);
  pool().by_size[bytes_].pop_back();
}

u8* Staging::take() {
  if (is_shared_ && held_.data() == nullptr) {
    const std::lock_guard lock(pool().mutex);
    std::list<Block>& blocks = pool().by_size[bytes_];
    held_ = std::move(blocks.front());
    blocks.pop_front();
  }
  return held_.data();
}

void Staging::give_back() {
  if (!is_shared_ || held_.data() == nullptr) return;
  const std::lock_guard lock(pool().mutex);
  pool().by_size[bytes_].push_front(std::exchange(held_, {}));
}

void Staging::abandon() {
  if (held_.data() != nullptr) is_shared_ = false;
  held_.abandon();
}

}  // namespace venturi
