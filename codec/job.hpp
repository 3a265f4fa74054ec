// One pass over a chunk: take it from buffers or frames, reduce if there are several, and put the
// result in a buffer, a frame or both. Encoding, decoding and copying are its special cases.
#pragma once

#include <span>

#include "base/element_type.hpp"
#include "base/options.hpp"
#include "codec/frame.hpp"

namespace venturi::codec {

struct Operand {
  static constexpr u64 plain = ~u64{0};

  const u8* data;
  u64 frame_bytes = plain;  ///< The length of the frame at `data`, or `plain` for a buffer.

  [[nodiscard]] VENTURI_SHARED bool is_frame() const { return frame_bytes != plain; }
};

/// A bit for each scheme.
using SchemeSet = u16;

VENTURI_SHARED constexpr SchemeSet only(Scheme scheme) {
  return static_cast<SchemeSet>(1U << static_cast<u32>(scheme));
}

/// After `automatic`, the codecs are the schemes: `none` is raw.
VENTURI_SHARED constexpr Codec codec_of(Scheme scheme) {
  return static_cast<Codec>(static_cast<u32>(scheme) + 1);
}

VENTURI_SHARED constexpr Scheme scheme_of(Codec codec) {
  return static_cast<Scheme>(static_cast<u32>(codec) - 1);
}

/// The schemes that are fast enough for `automatic`, by the processor that encodes.
struct Allowed {
  SchemeSet on_gpu = 0xFFFF;
  SchemeSet on_cpu = 0xFFFF;

  /// For a frame that takes several links.
  VENTURI_SHARED void restrict_to(const Allowed& other) {
    on_gpu &= other.on_gpu;
    on_cpu &= other.on_cpu;
  }
};

/// What a reduction does to its first `operands`, before the others join their total: `premul_sum`
/// multiplies each by its factor, and their total is divided.
struct Scaling {
  u32 operands = 0;
  u32 divisor = 1;
};

/// Ranks settle tile by tile whether all have the same base, so their frames do not name it. A
/// *list* has a digest for each tile.
enum class BaseUse : u8 {
  none,
  /// The operands are other ranks' lists, and the frame is the list of what all share.
  digests,
  /// A frame is decoded. Or a buffer is encoded, with deltas where the further operands, which are
  /// lists, agree with the base.
  coding,
  named,     ///< One operand is encoded or decoded, and the frame has the digest of the whole base.
  keeping,   ///< The same without a base. The mirror gets the raw bytes.
  updating,  ///< The mirror is the base, and then gets the raw bytes.
};

/// A chunk's place in memory that is made of pages. It starts on a tile.
struct Mirror {
  u8* memory = nullptr;
  const u16* pages = nullptr;
  u32 tiles_per_page = 0;
  u32 first_tile = 0;

  [[nodiscard]] VENTURI_SHARED u8* tile(u64 index) const {
    const u32 number = first_tile + static_cast<u32>(index);
    const u64 page = pages[number / tiles_per_page];
    return memory + (page * tiles_per_page + number % tiles_per_page) * tile_bytes;
  }
};

/// In a list, for a tile that is to come in full.
inline constexpr u64 no_digest = 0;

VENTURI_SHARED constexpr u64 digest_list_bytes(u64 raw_bytes) {
  return tile_count(raw_bytes) * sizeof(u64);
}

/// The raw bytes of those tiles that are deltas, among every `stride`th from `first` on.
VENTURI_SHARED u32 delta_bytes_in(const Operand& frame, u64 raw_bytes, u32 first = 0,
                                  u32 stride = 1) {
  if (frame.frame_bytes < first_payload_offset(raw_bytes)) return 0;
  u32 bytes = 0;
  for (u32 index = first; index < tile_count(raw_bytes); index += stride) {
    if (frame.data[entry_offset(index) + offsetof(TileEntry, scheme)] == u8(Scheme::delta))
      bytes += bytes_in_tile(raw_bytes, index);
  }
  return bytes;
}

/// What a job does, apart from its operands.
struct Work {
  u64 bytes = 0;  ///< Raw bytes of each operand, at most max_chunk_bytes.
  ElementType type = ElementType::u8;
  Codec codec = Codec::automatic;
  ReduceOp op = ReduceOp::sum;
  bool verifies = false;  ///< All its frames have checksums, and so need room for them.
  Allowed allowed;
  Scaling scaling;
  u8* output = nullptr;      ///< Optional, of any alignment. It may be one of the operands.
  u8* frame = nullptr;       ///< Optional, with room for max_frame_bytes(bytes).
  const u8* base = nullptr;  ///< An earlier version, if this side has one. It may be the output.
  BaseUse base_use = BaseUse::none;
  Mirror mirror;

  /// Whether its frames between ranks can.
  [[nodiscard]] VENTURI_SHARED bool has_deltas() const {
    return base_use == BaseUse::coding || base_use == BaseUse::updating;
  }
  /// Null if it has no mirror.
  [[nodiscard]] VENTURI_SHARED u8* mirror_of(u64 tile) const {
    return mirror.memory == nullptr ? nullptr : mirror.tile(tile);
  }
  /// Null if it has no base.
  [[nodiscard]] VENTURI_SHARED const u8* base_of(u64 tile) const {
    if (base_use == BaseUse::updating) return mirror.tile(tile);
    return base == nullptr ? nullptr : base + tile * tile_bytes;
  }

  /// If not, its one operand keeps every bit, those of a NaN too.
  [[nodiscard]] VENTURI_SHARED bool reduces(size_t operands) const {
    return operands > 1 || scaling.operands > 0;
  }
  [[nodiscard]] VENTURI_SHARED bool has_factor(size_t operand) const {
    return op == ReduceOp::premul_sum && operand < scaling.operands;
  }
  [[nodiscard]] VENTURI_SHARED bool divides_after(size_t operand) const {
    return scaling.divisor != 1 && operand + 1 == scaling.operands;
  }
};

struct Job {
  Work work;
  std::span<const Operand> operands;  ///< Combined in this order. Only `digests` needs none.
  std::span<const u64> factors;       ///< The bits of an element, for each operand that has one.
  bool counts_deltas = false;         ///< For an Outcome on the GPU.
};

enum class JobKind : u8 { encode, decode, reduce, copy, digest };

VENTURI_SHARED JobKind kind_of(const Work& work, const Operand* operands, size_t count,
                               bool makes_frame) {
  if (work.base_use == BaseUse::digests) return JobKind::digest;
  if (work.base_use == BaseUse::none && work.reduces(count)) return JobKind::reduce;
  if (makes_frame) return JobKind::encode;
  return operands->is_frame() ? JobKind::decode : JobKind::copy;
}

/// The stage of the pipeline that a job is, for profilers and timelines.
inline const char* stage_name(JobKind kind) {
  constexpr std::array names = {"encode", "decode", "reduce", "copy", "digest"};
  return names.at(static_cast<size_t>(kind));
}

inline const char* stage_name(const Job& job) {
  return stage_name(
      kind_of(job.work, job.operands.data(), job.operands.size(), job.work.frame != nullptr));
}

}  // namespace venturi::codec
