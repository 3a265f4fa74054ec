#include "pipeline/engine/history/memory.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <vector>

#include "base/device.hpp"
#include "pipeline/engine/resident/executor.hpp"

namespace venturi::engine {
namespace {

u32 directory_size(size_t budget_bytes) {
  constexpr size_t bytes_each = 256 * kib;
  const size_t smallest = budget_bytes == 0 ? 1024 : 2048;
  return static_cast<u32>(std::bit_ceil(
      std::clamp<size_t>(budget_bytes / bytes_each, smallest, Table<Place>::most_entries)));
}

MemorySpace space_of(int device) {
  return device == no_device ? MemorySpace::host : MemorySpace::device;
}

/// Fills a block with `head`, and then zeros.
template <class Head>
void start(const Block& block, const Head& head, int device) {
  std::vector<u8> image(block.size());
  store(image.data(), head);
  if (device != no_device) return store_in_device(block.data(), image);
  std::ranges::copy(image, block.data());
}

}  // namespace

struct HistoryMemory::SharedPool {
  SharedPool(size_t bytes, bool is_on_host, int device)
      : free_pages(space_of(device), sizeof(PageSet)) {
    const size_t tiles = bytes / codec::tile_bytes;
    const size_t tiles_per_page = ceil_div<size_t>(tiles, most_pages);
    const size_t count = tiles / tiles_per_page;
    try {
      pages = Block(is_on_host && device != no_device ? MemorySpace::pinned : space_of(device),
                    count * tiles_per_page * codec::tile_bytes);
    } catch (const Error& error) {
      throw Error(error.status(),
                  "there is no memory for the history (VENTURI_HISTORY_BYTES): ", error.what());
    }
    PageSet all;
    for (u32 page = 0; page < count; ++page) all.add(page);
    start(free_pages, all, device);
    pool = {pages.data(), reinterpret_cast<PageSet*>(free_pages.data()),
            static_cast<u32>(tiles_per_page)};
  }

  Block free_pages;
  Block pages;
  Pool pool;
};

size_t HistoryMemory::bytes_for(const HistorySettings& settings, int ranks) {
  return History::bytes_for(ranks) + Directory::bytes_for(directory_size(settings.budget_bytes));
}

std::shared_ptr<HistoryMemory::SharedPool> HistoryMemory::join_pool(const HistorySettings& settings,
                                                                    int device, u64 context) {
  struct Entry {
    std::weak_ptr<SharedPool> pool;
    size_t bytes;
  };
  static std::mutex mutex;
  static auto* const by_context = new std::map<u64, Entry>;
  const std::lock_guard lock(mutex);
  std::erase_if(*by_context, [](const auto& entry) { return entry.second.pool.expired(); });
  size_t left = settings.budget_bytes;
  for (const auto& [key, entry] : *by_context) {
    if (key != context) {
      left -= std::min(left, entry.bytes);
    } else if (std::shared_ptr<SharedPool> pool = entry.pool.lock()) {
      return pool;
    }
  }
  const size_t bytes = std::min(left, settings.budget_bytes / settings.gpus);
  if (bytes < codec::tile_bytes) return nullptr;
  const auto pool = std::make_shared<SharedPool>(bytes, settings.is_on_host, device);
  (*by_context)[context] = {pool, bytes};
  return pool;
}

HistoryMemory::HistoryMemory(const HistorySettings& settings, int ranks, int device,
                             const Traffic& traffic)
    : device_(device),
      context_(device == no_device ? 0 : current_context()),
      traffic_(traffic),
      pool_(join_pool(settings, device, context_)),
      memory_(space_of(device), bytes_for(settings, ranks)) {
  const Directory directory(memory_.data() + History::bytes_for(ranks),
                            directory_size(settings.budget_bytes));
  start(memory_, History(pool_ ? pool_->pool : Pool{}, directory), device);
}

HistoryMemory::~HistoryMemory() {
  if (traffic_.read().history.held_bytes == 0) return;
  if (device_ == no_device) {
    history()->give_pages_back();
    return;
  }
  try {
    const DeviceScope scope(device_);
    if (current_context() == context_) give_pages_back_on_device(history());
  } catch (...) {
    return;  // CUDA has ended or failed, and taken the pool with it.
  }
}

}  // namespace venturi::engine
