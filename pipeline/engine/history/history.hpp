// History: both ends keep a *mirror* of chunks that have crossed, and the next version is coded
// against it. A lane runs this code, on the GPU or the CPU.
//
// The ends of a feed (see plan.hpp) see its chunks in one order. The sender's note tells them which
// tiles of the feed's row (see directory.hpp) get each, and whether those are its base. So the
// tiles are the same at all ends by construction, whatever the sender chooses and whatever becomes
// of the callers' buffers. All state is in memory and changes as steps run, as a graph needs.
//
// A rank's feeds share its pool, so the sender cannot know who has room. It takes pages itself, and
// *asks* for as many tiles in its notes. Each receiver takes what it can, and *grants* that in its
// mailbox. Grants only grow, so one that is late or lost costs only speed.
#pragma once

#include "pipeline/engine/endpoint.hpp"
#include "pipeline/engine/history/directory.hpp"
#include "pipeline/engine/history/pool.hpp"

namespace venturi::engine {

/// Finding a shorter message's earlier version would take longer than sending it.
inline constexpr u64 least_remembered_bytes = 32 * kib;

/// One rank's end of a feed.
struct Feed {
  Row row;  ///< A receiver has only the length.
  u32 held_tiles;
  u32 granted_tiles;  ///< By all receivers, as far as the sender has seen.
  u16 pages[most_pages];
};

/// A communicator's. A Feed for each FeedId follows it in memory, and starts as zeros.
class History {
 public:
  /// Without a pool only one chunk of so many is looked at, and stands for them all.
  static constexpr u64 chunks_per_survey = 8;

  static constexpr size_t bytes_for(int ranks) {
    return sizeof(History) + static_cast<size_t>(ranks) * feed_kinds * 2 * sizeof(Feed);
  }

  History(const Pool& pool, const Directory& directory) : pool_(pool), directory_(directory) {}

  /// For a chunk of `bytes` that the sender is about to encode. `stands_for` is at least that.
  VENTURI_APART HistoryNote choose(Endpoint& endpoint, FeedId id, const u8* chunk, u64 bytes,
                                   u64 stands_for) {
    Feed& feed = feed_of(id);
    HistoryNote note;
    if (pool_.memory != nullptr) negotiate(endpoint, id);
    if (bytes >= codec::tile_bytes) {
      const u32 before = feed.row.tiles;
      place({.print = Fingerprint::of(chunk, bytes), .bytes = stands_for, .feed = id.number()},
            feed, note);
      count(endpoint, feed.row.tiles - before, note);
    }
    note.asked_tiles = feed.held_tiles;
    note.wanted_tiles = feed.row.tiles;
    return note;
  }

  /// For a chunk that a receiver is about to decode.
  VENTURI_APART void follow(Endpoint& endpoint, FeedId id, const HistoryNote& note) {
    Feed& feed = feed_of(id);
    const u32 more = greatest(note.wanted_tiles, feed.row.tiles) - feed.row.tiles;
    feed.row.tiles += more;
    count(endpoint, more, note);
    if (hold(endpoint, feed, note.asked_tiles))
      store_relaxed(endpoint.peer(id.rank).in.mailbox->granted(id.kind), feed.held_tiles);
  }

  /// Has the work do what a note says. Returns false for one that no sender would write.
  VENTURI_SHARED bool apply(FeedId id, const HistoryNote& note, codec::Work& work) {
    if (!note.has_mirror()) return true;
    const Feed& feed = feed_of(id);
    if ((note.use != codec::BaseUse::keeping && note.use != codec::BaseUse::updating) ||
        note.first_tile + codec::tile_count(work.bytes) > feed.held_tiles)
      return false;
    work.base_use = note.use;
    work.mirror = {pool_.memory, feed.pages, pool_.tiles_per_page, note.first_tile};
    return true;
  }

  /// Last of all.
  VENTURI_SHARED void give_pages_back() const { pool_.free_pages->add_all(taken_); }

 private:
  VENTURI_SHARED Feed& feed_of(FeedId id) { return reinterpret_cast<Feed*>(this + 1)[id.number()]; }

  static VENTURI_SHARED void count(Endpoint& endpoint, u64 more_tiles, const HistoryNote& note) {
    HistoryCounts& counts = endpoint.traffic.history;
    add_relaxed(counts.wanted_bytes, more_tiles * codec::tile_bytes);
    add_relaxed(counts.missed_bytes, u64{note.missed_tiles} * codec::tile_bytes);
  }

  /// Takes pages until the feed has `tiles` or the pool has none. Returns whether it took any.
  VENTURI_SHARED bool hold(Endpoint& endpoint, Feed& feed, u64 tiles) {
    const u32 before = feed.held_tiles;
    while (pool_.memory != nullptr && feed.held_tiles < tiles) {
      const u32 page = pool_.free_pages->take();
      if (page == PageSet::none) break;
      taken_.add(page);
      feed.pages[feed.held_tiles / pool_.tiles_per_page] = static_cast<u16>(page);
      feed.held_tiles += pool_.tiles_per_page;
      add_relaxed(endpoint.traffic.history.held_bytes,
                  u64{pool_.tiles_per_page} * codec::tile_bytes);
    }
    return feed.held_tiles != before;
  }

  /// The sender asks ahead, so that a grant is there when the row grows. It stays near the grants,
  /// since what a receiver cannot match is wasted.
  VENTURI_SHARED void negotiate(Endpoint& endpoint, FeedId id) {
    Feed& feed = feed_of(id);
    const Geometry& geometry = endpoint.geometry;
    u64 granted = feed.held_tiles;
    const int end = id.reaches_all() ? geometry.ranks : id.rank + 1;
    for (int rank = id.reaches_all() ? 0 : id.rank; rank < end && granted > feed.granted_tiles;
         ++rank) {
      // On several levels, a rank gets its own piece through its loop.
      if (rank == geometry.rank && (geometry.loops == 0 || id.kind != FeedKind::pieces)) continue;
      granted = least(granted, load_relaxed(endpoint.peer(rank).out.mailbox->granted(id.kind)));
    }
    if (granted > feed.granted_tiles) feed.granted_tiles = static_cast<u32>(granted);
    const u64 lead = 3 * geometry.slots * codec::tile_count(geometry.chunk_bytes);
    hold(endpoint, feed,
         least(feed.row.tiles + least<u64>(feed.row.tiles / 2, lead), feed.granted_tiles + lead));
  }

  /// Lanes share the directory. Whoever has it waits for nothing.
  VENTURI_SHARED void place(const Sighting& chunk, Feed& feed, HistoryNote& note) {
    while (SharedWord<Scope::device>(is_locked_).exchange(1, orders::memory_order_acquire) != 0) {
    }
    const auto tiles = static_cast<u32>(codec::tile_count(chunk.bytes));
    Place* const place = directory_.place_for(chunk, feed.row, feed.granted_tiles);
    if (place != nullptr && place->first_tile + tiles <= feed.granted_tiles) {
      note.use = place->is_kept ? codec::BaseUse::updating : codec::BaseUse::keeping;
      note.first_tile = place->first_tile;
      place->is_kept = true;
    } else if (place != nullptr && place->is_regular) {
      note.missed_tiles = tiles;
    }
    store_release<Scope::device>(is_locked_, 0);
  }

  Pool pool_;
  PageSet taken_;
  u64 is_locked_ = 0;
  Directory directory_;
};

}  // namespace venturi::engine
