#include "dropin/nccl/config.hpp"

#include <algorithm>
#include <atomic>
#include <climits>
#include <span>

#include "base/error.hpp"
#include "base/parse.hpp"

namespace venturi::dropin {
namespace {

constexpr int unset = INT_MIN;

struct Head {
  size_t size;
  unsigned magic;
  unsigned version;
};

struct CommunicatorConfig {
  Head head{};
  int blocking = unset;
  int cluster_size = unset;
  int min_blocks = unset;
  int max_blocks = unset;
  const char* network = nullptr;
  int split_share = unset;
  int traffic_class = unset;
  const char* name = nullptr;
  int collnet = unset;
  int block_policy = unset;
  int shrink_share = unset;
  int nvls_blocks = unset;
  int send_channels = unset;
  int tuning[5] = {};
  int implicit_order = unset;
  int more_tuning[4] = {};
};

struct CollectiveConfig {
  Head head{};
  const void* extensions = nullptr;
  int blocks[4] = {unset, unset, unset, unset};
  const char* algorithms = nullptr;
  int forces_algorithms = 1;
  int block_policy = unset;
  u64 profiler_tag = 0;
  const void* launch_event = nullptr;
};

struct EncryptionConfig {
  Head head{};
  int mode = 0;
};

std::atomic<bool> encrypts = false;

/// Empty unless it was initialised as NCCL asks.
std::span<const u8> bytes_of(const void* config) {
  constexpr unsigned magic = 0xcafebeef;
  const auto* start = static_cast<const u8*>(config);
  if (config == nullptr || load<Head>(start).magic != magic) return {};
  return {start, load<Head>(start).size};
}

/// An earlier release's config is shorter, and leaves the rest unset.
template <class Layout>
Layout read(std::span<const u8> bytes) {
  Layout layout;
  std::copy_n(bytes.data(), std::min(bytes.size(), sizeof(Layout)), reinterpret_cast<u8*>(&layout));
  return layout;
}

/// A later release's is longer. Its unset numbers and null pointers do no harm.
template <class Layout>
bool sets_unknown_field(std::span<const u8> bytes) {
  for (size_t at = sizeof(Layout); at + sizeof(int) <= bytes.size(); at += sizeof(int)) {
    if (const int word = load<int>(&bytes[at]); word != unset && word != 0) return true;
  }
  return false;
}

size_t count_in(int field) { return static_cast<size_t>(std::max(field, 0)); }

}  // namespace

Config::Config(const void* config) {
  constexpr unsigned first_with_traffic_class = 22600;  // Before that, its place was padding.
  constexpr int uses_no_block = 2;
  const auto given = read<CommunicatorConfig>(bytes_of(config));
  names_network_ = (given.network != nullptr && normalised(given.network) != "socket") ||
                   (given.head.version >= first_with_traffic_class && given.traffic_class != unset);
  min_blocks_ = count_in(given.min_blocks);
  max_blocks_ = count_in(given.max_blocks);
  send_channels_ = count_in(given.send_channels);
  if ((given.block_policy & uses_no_block) != 0) unhonoured_ = "the config's CTAPolicy";
  if (given.implicit_order > 0) unhonoured_ = "the config's launchOrderImplicit";
  if (sets_unknown_field<CommunicatorConfig>(bytes_of(config)))
    unhonoured_ = "a field of the config that is newer than Venturi";
}

NcclSettings Config::settings() const {
  if (wants_encryption()) throw Error(Status::invalid_usage, "only NCCL can encrypt its data");
  if (!unhonoured_.empty())
    throw Error(Status::invalid_usage, "only NCCL can honour ", unhonoured_);
  NcclSettings settings = read_nccl_settings();
  settings.names_network = settings.names_network || names_network_;
  settings.limit_blocks(max_blocks_);
  settings.collective_channels = std::max(settings.collective_channels, min_blocks_);
  settings.send_channels = std::max(settings.send_channels, send_channels_);
  return settings;
}

bool changes_collective(const void* config) {
  if (config == nullptr) return false;
  const std::span<const u8> bytes = bytes_of(config);
  const auto given = read<CollectiveConfig>(bytes);
  // NCCL has its own error for a config that was not initialised.
  return bytes.empty() || sets_unknown_field<CollectiveConfig>(bytes) ||
         given.extensions != nullptr || given.launch_event != nullptr ||
         (given.algorithms != nullptr && *given.algorithms != '\0') ||
         given.block_policy != unset ||
         std::ranges::any_of(given.blocks, [](int field) { return field != unset; });
}

void note_encryption(const void* config) {
  if (read<EncryptionConfig>(bytes_of(config)).mode != 0) encrypts = true;
}

bool wants_encryption() { return encrypts; }

}  // namespace venturi::dropin
