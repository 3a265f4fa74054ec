// The frame layout, shared by the host and the GPU. docs/format.md specifies it.
//
// A frame is a header, an index with one entry per tile, and the tiles' payloads in any order.
#pragma once

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/portable.hpp"

namespace venturi::codec {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "frames are little-endian");

inline constexpr u32 frame_magic = 0x52544E56;  // "VNTR"
inline constexpr u16 format_version = 2;
/// Each version only adds to the one before.
inline constexpr u16 oldest_format_version = 1;
inline constexpr u32 tile_bytes = 8192;
/// Payloads start and end on multiples of this, and frames must be aligned to it in GPU memory.
inline constexpr u32 frame_unit = 16;
/// Keeps every payload offset within 32 bits of units.
inline constexpr u64 max_chunk_bytes = u64{1} << 35;

struct FrameHeader {
  u32 magic;
  u16 version;
  u16 flags;
  u32 bytes_per_tile;
  u32 reserved;
  u64 raw_bytes;
  u64 frame_bytes;
};

/// The flag of a frame that was coded against a base. The base's digest then takes the place of the
/// two fields that follow the flags, so that such a frame is no longer than another.
inline constexpr u16 base_flag = 1;
inline constexpr u32 base_digest_offset = offsetof(FrameHeader, bytes_per_tile);

/// The other values are the ids in schemes/. A delta is no scheme of theirs, since it needs a base.
enum class Scheme : u8 { raw, floats, delta = 15 };

struct TileEntry {
  u32 offset_units;  ///< From the start of the frame.
  u16 payload_units;
  Scheme scheme;
  ElementType type;  ///< 0 in a raw tile.
};

static_assert(sizeof(FrameHeader) == 32 && sizeof(TileEntry) == 8);

/// Why a frame cannot be decoded.
enum class Fault : u32 {
  none,
  truncated,
  bad_magic,
  unknown_version,
  bad_header,
  wrong_raw_size,
  tile_outside_frame,
  unknown_scheme,
  bad_tile_header,
  bad_tile_size,
  bad_zero_map,
  bad_exponent_code,
  bad_code,
  bad_lz4_block,
  bad_checksum,
  bad_delta,
  needs_base,
  wrong_base,
};

const char* describe(Fault fault);

class FrameError : public Error {
 public:
  explicit FrameError(Fault fault)
      : Error(Status::invalid_argument, "cannot decode a frame: ", describe(fault)),
        fault_(fault) {}

  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

/// Throws a FrameError, unless `fault` is `none`.
void throw_if_faulty(Fault fault);

VENTURI_SHARED constexpr u64 tile_count(u64 raw_bytes) {
  return ceil_div<u64>(raw_bytes, tile_bytes);
}

/// The raw bytes in tile `index`. Only the last tile can be short.
VENTURI_SHARED constexpr u32 bytes_in_tile(u64 raw_bytes, u64 index) {
  const bool is_whole = static_cast<u32>(index) < static_cast<u32>(raw_bytes / tile_bytes);
  return is_whole ? tile_bytes : static_cast<u32>(raw_bytes % tile_bytes);
}

VENTURI_SHARED constexpr u64 entry_offset(u64 index) {
  return sizeof(FrameHeader) + index * sizeof(TileEntry);
}

VENTURI_SHARED constexpr u64 first_payload_offset(u64 raw_bytes) {
  return round_up(static_cast<u32>(entry_offset(tile_count(raw_bytes))), frame_unit);
}

/// No frame of `raw_bytes` is larger.
VENTURI_SHARED constexpr u64 max_frame_bytes(u64 raw_bytes) {
  return first_payload_offset(raw_bytes) + round_up<u64>(raw_bytes, frame_unit);
}

VENTURI_SHARED constexpr u32 raw_payload_bytes(u32 bytes) { return round_up(bytes, frame_unit); }

VENTURI_SHARED constexpr FrameHeader make_header(u64 raw_bytes, u64 frame_bytes) {
  return {frame_magic, format_version, 0, tile_bytes, 0, raw_bytes, frame_bytes};
}

VENTURI_SHARED constexpr FrameHeader against(FrameHeader header, u64 base_digest) {
  header.flags = base_flag;
  header.bytes_per_tile = static_cast<u32>(base_digest);
  header.reserved = static_cast<u32>(base_digest >> 32);
  return header;
}

VENTURI_SHARED u64 base_digest_of(const u8* frame) { return load<u64>(frame + base_digest_offset); }

VENTURI_SHARED constexpr TileEntry make_entry(u64 offset, u32 payload_bytes, Scheme scheme,
                                              ElementType type) {
  return {static_cast<u32>(offset / frame_unit), static_cast<u16>(payload_bytes / frame_unit),
          scheme, scheme == Scheme::raw ? ElementType{} : type};
}

/// How much of `available` bytes, which start with this header, to check as the frame.
VENTURI_SHARED constexpr u64 frame_length(const FrameHeader& header, u64 available) {
  const bool plausible = header.frame_bytes >= sizeof(FrameHeader);
  return plausible && header.frame_bytes < available ? header.frame_bytes : available;
}

/// Checks the frame in `available` bytes against the `raw_bytes` that the reader expects. If
/// it gives `needs_base`, nothing else is wrong.
VENTURI_SHARED Fault check_header(const u8* frame, u64 available, u64 raw_bytes) {
  if (available < sizeof(FrameHeader)) return Fault::truncated;
  const auto header = load<FrameHeader>(frame);
  if (header.magic != frame_magic) return Fault::bad_magic;
  if (header.version < oldest_format_version || header.version > format_version) {
    return Fault::unknown_version;
  }
  const bool has_base = header.flags == base_flag && header.version > 1 && header.raw_bytes != 0;
  if (!has_base &&
      (header.flags != 0 || header.reserved != 0 || header.bytes_per_tile != tile_bytes)) {
    return Fault::bad_header;
  }
  if (header.raw_bytes != raw_bytes) return Fault::wrong_raw_size;
  if (header.frame_bytes > available) return Fault::truncated;
  if (header.frame_bytes < first_payload_offset(raw_bytes) || header.frame_bytes != available)
    return Fault::bad_header;
  return has_base ? Fault::needs_base : Fault::none;
}

/// Checks the entry of a tile of `bytes` raw bytes, apart from its scheme and type.
VENTURI_SHARED Fault check_entry(const TileEntry& entry, u32 bytes, u64 raw_bytes,
                                 u64 frame_bytes) {
  if (entry.offset_units < first_payload_offset(raw_bytes) / frame_unit ||
      u64{entry.offset_units} + entry.payload_units > frame_bytes / frame_unit) {
    return Fault::tile_outside_frame;
  }
  const u32 units = entry.payload_units;
  const u32 raw_units = raw_payload_bytes(bytes) / frame_unit;
  const bool fits = entry.scheme == Scheme::raw ? units == raw_units : units - 1 < raw_units - 1;
  return fits ? Fault::none : Fault::bad_tile_size;
}

/// The same for a delta, with its type. An unchanged tile has no payload.
VENTURI_SHARED Fault check_delta_entry(const TileEntry& entry, u32 bytes, u64 raw_bytes,
                                       u64 frame_bytes) {
  const u32 size = element_bytes(entry.type);
  if (entry.type != unsigned_type(size)) return Fault::unknown_scheme;
  if ((bytes & (size - 1)) != 0) return Fault::bad_tile_header;
  const Fault fault = check_entry(entry, bytes, raw_bytes, frame_bytes);
  return fault == Fault::bad_tile_size && entry.payload_units == 0 ? Fault::none : fault;
}

}  // namespace venturi::codec
