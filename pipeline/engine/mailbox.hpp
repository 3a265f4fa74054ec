// The memory through which one rank sends to another.
//
// A *mailbox* holds a ring for each channel. A ring has one producer and one consumer, each a GPU
// or a CPU thread, and two counters, which only grow and may wrap around:
//
//   producer: writes slot n, then stores published = n + 1 with release
//   consumer: loads published with acquire, reads slot n, then stores released = n + 1 with release
//   producer: loads released with acquire before it writes slot n + slots
//
// All four are at system scope, so each pair synchronises whichever processors its two sides are.
// The first pair puts a frame's writes before its reads, and the second puts those reads before the
// writes that reuse the slot. On a GPU, the threads that touch a slot are not the one that moves
// the counters. They are tied to it by release and acquire at device scope (step_queue.cuh), and
// the memory model's causality order is transitive across scopes, so the chain holds end to end.
// Nothing relies on the two ends sharing a cache, as they do when ranks share one GPU.
//
// The mailbox is the consumer's memory. A consumer therefore never touches its peer's, and a
// producer is done with it before the consumer can be, so ranks may leave in any order. Only when a
// rank has failed or left early does a producer still touch the mailbox. Its mapping keeps shared
// memory alive; for CUDA IPC the driver does the same, though CUDA does not promise it.
#pragma once

#include "base/atomics.hpp"
#include "pipeline/engine/failure.hpp"
#include "pipeline/plan/geometry.hpp"

namespace venturi::engine {

/// The ranks that a device-paced communicator can have, and those to which one can have rings.
inline constexpr size_t max_ranks = 4096;
inline constexpr size_t max_neighbours = 160;

/// Compares two numbers of one ring's slots, across the wrap-around too.
VENTURI_SHARED constexpr bool is_before(u64 first, u64 second) {
  return static_cast<std::int64_t>(first - second) < 0;
}

struct RingCounters {
  alignas(128) u64 published;
  u64 backlog_bytes;  ///< Of frames that the producer holds for lack of a slot.
  alignas(128) u64 released;
};

/// What the sender of a chunk tells the receivers' histories: see history/history.hpp.
struct HistoryNote {
  u32 first_tile = 0;  ///< Of its mirror.
  u32 asked_tiles = 0;
  u32 wanted_tiles = 0;  ///< That would hold all that repeats.
  u32 missed_tiles = 0;  ///< Its own, if it would have had a base with more memory.
  codec::BaseUse use{};
  u8 unused[7] = {};

  [[nodiscard]] VENTURI_SHARED bool has_mirror() const { return use != codec::BaseUse::none; }
};

/// The start of a slot. The frame follows at Geometry::slot_header_bytes.
struct SlotHeader {
  Signature signature;  ///< Of the operation that the frame belongs to.
  u64 frame_bytes;      ///< 0 for the one step of an empty message.
  u64 inverted_factor;  ///< The one field whose damage nothing else would show.
  HistoryNote note;

  static VENTURI_SHARED SlotHeader of(const Signature& signature, u64 frame_bytes,
                                      const HistoryNote& note = {}) {
    return {signature, frame_bytes, ~signature.factor, note};
  }
};

static_assert(sizeof(SlotHeader) <= Geometry::slot_header_bytes);

/// The start of a mailbox. The slots follow at Geometry::mailbox_header_bytes.
struct Mailbox {
  Notice notice;  ///< The producer will send nothing more.
  RingCounters rings[channel_count];
  u64 probe;               ///< Shows at creation whether the producer's writes arrive.
  u64 grants[feed_kinds];  ///< The tiles that the consumer holds for each of the producer's feeds.

  [[nodiscard]] VENTURI_SHARED u64& granted(FeedKind kind) {
    return grants[static_cast<size_t>(kind)];
  }

  [[nodiscard]] VENTURI_SHARED RingCounters& ring(Channel channel) {
    return rings[static_cast<size_t>(channel)];
  }

  [[nodiscard]] VENTURI_SHARED u8* slot(Channel channel, u64 sequence, const Geometry& geometry) {
    return reinterpret_cast<u8*>(this) + Geometry::mailbox_header_bytes +
           (geometry.has_frames_apart
                ? geometry.slot_index(channel, sequence) * Geometry::slot_header_bytes
                : geometry.slot_offset(channel, sequence));
  }

  static Mailbox empty() {
    Mailbox mailbox{};
    for (RingCounters& counters : mailbox.rings) counters = {first_sequence, 0, first_sequence};
    return mailbox;
  }
};

static_assert(sizeof(Mailbox) <= Geometry::mailbox_header_bytes);

}  // namespace venturi::engine
