// Which schemes a tile tries.
#pragma once

#include "codec/job.hpp"
#include "codec/schemes/registry.hpp"

namespace venturi::codec {

/// The schemes that the work's codec and link leave it.
VENTURI_TEAM SchemeSet permitted_for(const Work& work) {
  if (work.codec != Codec::automatic) return only(scheme_of(work.codec)) & ~only(Scheme::raw);
  return on_gpu ? work.allowed.on_gpu : work.allowed.on_cpu;
}

/// What a tile of the work may become, apart from raw.
VENTURI_TEAM SchemeSet candidates_for(const Work& work) {
  SchemeSet competing = 0;
  for_each_scheme([&]<class S>(S) VENTURI_INLINED {
    competing |= work.codec != Codec::automatic || S::competes_for(work.type) ? only(S::id) : 0;
  });
  return competing & permitted_for(work);
}

struct Search {
  SchemeSet candidates;
  ElementType type;  ///< Bytes of no known type are u8. With i8, they go in bins.
};

VENTURI_TEAM Search whole_search(const Work& work) {
  return {candidates_for(work), is_bytes(work.type) ? ElementType::u8 : work.type};
}

/// Spares a team that encodes many tiles most of the search for their scheme, and for the type of
/// bytes. While its tiles keep about their size, it searches only now and then. It fits a register.
class LastChoice {
 public:
  /// Where the type is known, the search is quick beside any scheme but the one for floats.
  static VENTURI_TEAM bool is_worth_following(const Work& work, const TileEntry& entry) {
    return is_bytes(work.type) || entry.scheme == Scheme::floats;
  }

  /// For a tile that goes by what another of the same work became.
  static VENTURI_TEAM LastChoice like(const Work& work, const TileEntry& entry) {
    LastChoice choice;
    choice.remember(work, entry);
    choice.left_ = 1;
    return choice;
  }

  VENTURI_TEAM Search next_search(const Work& work) {
    if (work_type_ != static_cast<u32>(work.type) ||
        (narrowed().candidates & ~permitted_for(work)) != 0)
      left_ = 0;
    return left_ == 0 ? whole_search(work) : narrowed();
  }

  /// Only what the last tile became.
  [[nodiscard]] VENTURI_TEAM Search narrowed() const {
    return {static_cast<SchemeSet>(only(scheme()) & ~only(Scheme::raw)),
            static_cast<ElementType>(type_)};
  }

  /// If not, the tile is unlike the last. Then start anew, so that it gets the whole search.
  [[nodiscard]] VENTURI_TEAM bool accepts(u32 payload_bytes) const {
    const u32 units = payload_bytes / frame_unit;
    const u32 leeway = units_ / (type_ == work_type_ ? 4U : 8U);
    return left_ == 0 || (units <= units_ + leeway && units + leeway >= units_) ||
           (scheme() == Scheme::floats && units > tile_units / 16 + 2 && units <= dense_units());
  }

  /// After a search that accepted the tile.
  VENTURI_TEAM void note(const Work& work, const TileEntry& entry) {
    if (left_ > 0) {
      --left_;
    } else if (work.codec == Codec::automatic && is_worth_following(work, entry) &&
               count_ones(u32{candidates_for(work)}) > (is_bytes(work.type) ? 0 : 1) &&
               // A raw tile cannot show that the next are different, so it takes two in a row.
               (entry.scheme != Scheme::raw || (scheme() == Scheme::raw && units_ != 0))) {
      left_ = period - 1;
    }
    remember(work, entry);
  }

 private:
  static constexpr u32 period = 16;
  static constexpr u32 tile_units = tile_bytes / frame_unit;

  [[nodiscard]] VENTURI_TEAM Scheme scheme() const { return static_cast<Scheme>(scheme_); }

  /// The size of a tensor's tile follows its zeros, which come and go. So any will do between that
  /// of nothing but zeros, and this. It is 0 for the types that seldom have many.
  [[nodiscard]] VENTURI_TEAM u32 dense_units() const {
    const auto type = static_cast<ElementType>(type_);
    if (type == ElementType::bf16 || type == ElementType::f16) return tile_units * 3 / 4;
    return type == ElementType::f32 ? tile_units * 7 / 8 : 0;
  }

  VENTURI_TEAM void remember(const Work& work, const TileEntry& entry) {
    work_type_ = static_cast<u32>(work.type);
    scheme_ = static_cast<u32>(entry.scheme);
    type_ = static_cast<u32>(entry.type);
    units_ = entry.payload_units;
  }

  u32 left_ : 8 = 0;  ///< Tiles until the next whole search.
  u32 work_type_ : 4 = 0;
  u32 scheme_ : 4 = 0;
  u32 type_ : 4 = 0;
  u32 units_ : 12 = 0;
};

}  // namespace venturi::codec
