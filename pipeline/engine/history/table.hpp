// What a rank knows of chunks that it has sent, and an index that finds them by their fingerprints.
#pragma once

#include "pipeline/engine/history/fingerprint.hpp"

namespace venturi::engine {

/// Times count the chunks of its feed.
struct Sighting {
  Fingerprint print;
  u64 bytes = 0;  ///< 0 if there is none.
  u64 last_seen = 0;
  u64 period = 0;  ///< About the longest time between two sightings.
  u32 feed = 0;
  bool is_regular = false;  ///< It has come three times, and so could have been a delta.

  /// Unlike eviction by age alone, this keeps part of a cycle that is too long for the memory.
  [[nodiscard]] VENTURI_SHARED bool is_overdue(u64 now) const {
    return bytes == 0 || now - last_seen > 4 * period + 16;
  }
};

/// It borrows its memory, which starts as zeros. An `Entry` is a Sighting, and perhaps more.
template <class Entry>
class Table {
 public:
  static constexpr u32 most_entries = 1U << 15;

  static constexpr size_t bytes_for(u32 size) {
    return size * (sizeof(Entry) + buckets_each * sizeof(u32));
  }

  Table() = default;
  /// `size` is a power of two.
  Table(u8* memory, u32 size)
      : entries_(reinterpret_cast<Entry*>(memory)),
        buckets_(reinterpret_cast<u32*>(entries_ + size)),
        size_(size) {}

  [[nodiscard]] VENTURI_SHARED u32 size() const { return size_; }
  [[nodiscard]] VENTURI_SHARED Entry& operator[](u32 number) const { return entries_[number]; }

  /// The nearest of the same feed and size, or null.
  [[nodiscard]] VENTURI_SHARED Entry* find(const Sighting& chunk) const {
    u32 found[Fingerprint::bands];
    // All loads come first, so that a GPU waits for them once.
    for (u32 band = 0; band < Fingerprint::bands; ++band) {
      const Key key = key_of(chunk, band);
      found[band] = buckets_[key.bucket] ^ key.tag;
    }
    Entry* nearest = nullptr;
    u32 shortest = Fingerprint::unrelated;
    for (const u32 number : found) {
      if (number >= size_ || &entries_[number] == nearest) continue;
      Entry& entry = entries_[number];
      if (entry.feed != chunk.feed || entry.bytes != chunk.bytes) continue;
      const u32 distance = entry.print.distance_to(chunk.print);
      if (distance >= shortest) continue;
      shortest = distance;
      nearest = &entry;
    }
    return nearest;
  }

  /// It takes its buckets from whichever had them, which still has others.
  VENTURI_SHARED void index(const Entry& entry) const {
    for (u32 band = 0; band < Fingerprint::bands; ++band) {
      const Key key = key_of(entry, band);
      buckets_[key.bucket] = key.tag | static_cast<u32>(&entry - entries_);
    }
  }

 private:
  static constexpr u32 buckets_each = Fingerprint::bands;

  /// A bucket holds an entry's number and its tag, which is never 0.
  struct Key {
    u32 bucket;
    u32 tag;
  };

  [[nodiscard]] VENTURI_SHARED Key key_of(const Sighting& chunk, u32 band) const {
    constexpr u64 odd = 0x9E3779B97F4A7C15;
    u64 hash =
        (chunk.bytes * odd ^ (u64{chunk.feed} << 24 | band << 16 | chunk.print.band(band))) * odd;
    hash = (hash ^ hash >> 32) * odd;
    return {static_cast<u32>(hash >> 20) & (size_ * buckets_each - 1),
            (static_cast<u32>(hash >> 32) & ~(most_entries - 1)) | most_entries};
  }

  Entry* entries_ = nullptr;
  u32* buckets_ = nullptr;
  u32 size_ = 0;
};

}  // namespace venturi::engine
