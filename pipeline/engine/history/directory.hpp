// A sender's choice of the place in which both ends keep a chunk.
//
// Each feed has an endless row of tiles, of which only the start has memory. A chunk gets a place
// in it when it is seen for the second time, so data that never repeats takes none. The row's used
// length is then the memory that the feed wants, whether there is any or not.
#pragma once

#include "pipeline/engine/history/table.hpp"

namespace venturi::engine {

struct Place : Sighting {
  u32 first_tile;
  u32 tiles;
  u32 next;      ///< A feed's places make a circle.
  bool is_kept;  ///< The ends have this chunk in it.
};

/// A feed's row.
struct Row {
  u64 clock;
  u32 tiles;  ///< That have been given out.
  u32 hand;   ///< The place before the next that is looked at for reuse.
};

class Directory {
 public:
  static constexpr size_t bytes_for(u32 size) {
    return Table<Place>::bytes_for(size) + Table<Sighting>::bytes_for(size);
  }

  Directory() = default;
  Directory(u8* memory, u32 size)
      : places_(memory, size), newcomers_(memory + Table<Place>::bytes_for(size), size) {}

  /// Null for a chunk that is new. It prefers a place within the row's first `usable_tiles`.
  VENTURI_SHARED Place* place_for(Sighting chunk, Row& row, u32 usable_tiles) {
    chunk.last_seen = ++row.clock;
    Place* place = places_.find(chunk);
    Sighting* const earlier = place != nullptr ? place : newcomers_.find(chunk);
    if (earlier == nullptr) {
      note_newcomer(chunk);
      return nullptr;
    }
    chunk.period = greatest(row.clock - earlier->last_seen, earlier->period - earlier->period / 64);
    chunk.is_regular = place != nullptr;

    const auto tiles = static_cast<u32>(codec::tile_count(chunk.bytes));
    if (place == nullptr || place->first_tile + tiles > usable_tiles) {
      Place* better = reuse(row, tiles, place != nullptr ? usable_tiles : row.tiles, place);
      if (better == nullptr && place == nullptr) better = append(row, tiles);
      if (better != nullptr) {
        earlier->bytes = 0;
        place = better;
        place->is_kept = false;
      }
    }
    if (place == nullptr) return nullptr;
    static_cast<Sighting&>(*place) = chunk;
    places_.index(*place);
    return place;
  }

 private:
  /// In uneven strides, so that of a cycle that is longer than the table some still last.
  VENTURI_SHARED void note_newcomer(const Sighting& chunk) {
    random_ = random_ * 1664525 + 1013904223;
    last_newcomer_ = (last_newcomer_ + 1 + (random_ >> 31)) & (newcomers_.size() - 1);
    newcomers_.index(newcomers_[last_newcomer_] = chunk);
  }

  /// Looks at a few places for one whose chunk has stopped coming. The hand stays before the last,
  /// so that a new place comes within reach of the next round, and the row stops growing.
  VENTURI_SHARED Place* reuse(Row& row, u32 tiles, u32 end_tile, const Place* own) const {
    constexpr u32 looks = 6;
    u32 number = row.hand;
    for (u32 i = 0; i < looks && row.tiles > 0 && tiles <= end_tile; ++i) {
      row.hand = number;
      number = places_[number].next;
      Place& place = places_[number];
      if (place.tiles >= tiles && place.first_tile + tiles <= end_tile && &place != own &&
          place.is_overdue(row.clock)) {
        row.hand = number;
        return &place;
      }
    }
    return nullptr;
  }

  VENTURI_SHARED Place* append(Row& row, u32 tiles) {
    if (place_count_ == places_.size()) return nullptr;
    const u32 number = place_count_++;
    Place& place = places_[number];
    place.first_tile = row.tiles;
    place.tiles = tiles;
    place.next = number;
    if (row.tiles > 0) {
      place.next = places_[row.hand].next;
      places_[row.hand].next = number;
    }
    row.hand = number;
    row.tiles += tiles;
    return &place;
  }

  Table<Place> places_;
  /// Seen once. In a table of their own, however many cannot crowd out those that repeat.
  Table<Sighting> newcomers_;
  u32 place_count_ = 0;
  u32 last_newcomer_ = 0;
  u32 random_ = 0;
};

}  // namespace venturi::engine
