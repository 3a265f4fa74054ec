// Encodes the scratch's tile as an LZ4 block, with a whole team.
//
// The tile goes by in *rows* of 8 positions a thread. Each position has two candidates for a match:
// the first with the same hash in its own row, and the first in the latest earlier row that has
// one. The table of hashes takes the payload's room, so the sequences are written last.
#pragma once

#include "codec/stages/lz4_block.hpp"

namespace venturi::codec::lz4 {

class Encoder {
 public:
  VENTURI_TEAM Encoder(Team& team, u32 bytes) : team_(team), bytes_(bytes) {}

  /// Writes the block from byte `start` of the payload on, and returns where it ends, or no_fit if
  /// that would be beyond `limit`.
  VENTURI_TEAM u32 encode(u32 start, u32 limit) {
    if (bytes_ <= matchless_end) return no_fit;
    clear_payload(team_);
    team_.sync();
    // Apart from the other members, since an index that varies moves it out of the registers.
    Each<Chosen> chosen[tile_bytes / row_bytes];
    const u32 rows = ceil_div(bytes_, row_bytes);
    u32 parsed = 0;
    VENTURI_ROLLED
    for (u32 row = 0; row < rows; ++row) parsed = parse_row(row, parsed, chosen[row]);
    clear_payload(team_);
    written_ = start;
    VENTURI_ROLLED
    for (u32 row = 0; row < rows; ++row) {
      if (!write_row(row, chosen[row], limit)) return no_fit;
    }
    return write_last_literals(limit);
  }

 private:
  static constexpr u32 stretch = 8;
  static constexpr u32 row_bytes = stretch * team_threads;
  /// Candidates are compared this far, and only a chosen one further.
  static constexpr u32 glance = 16;
  static constexpr u32 position_bits = 13;
  static constexpr u32 position_mask = (1 << position_bits) - 1;

  /// A length, above a distance and a place in the stretch. 0 is no match.
  struct Match {
    u32 bits;

    static VENTURI_TEAM Match of(u32 length, u32 distance, u32 place) {
      return {length << 16 | distance << 3 | place};
    }
    [[nodiscard]] VENTURI_TEAM u32 length() const { return bits >> 16; }
    [[nodiscard]] VENTURI_TEAM u32 distance() const { return bits >> 3 & position_mask; }
    [[nodiscard]] VENTURI_TEAM u32 place() const { return bits & 7; }
  };

  struct Candidates {
    Match at[stretch];
    Match extended;  ///< The last one that was compared beyond a glance.
  };

  /// No more matches start in one stretch. If there is one, it is the last.
  struct Chosen {
    Match match[stretch / min_match];
  };

  /// A match ends soon after its row, which bounds the comparing that threads do in vain.
  [[nodiscard]] VENTURI_TEAM u32 longest_at(u32 position) const {
    return least(round_up(position + 1, row_bytes) + 2 * glance, bytes_ - last_literals) - position;
  }

  [[nodiscard]] VENTURI_TEAM Match compare(u32 entry, u32 position) const {
    const u32 source = ~entry & position_mask;
    if (source >= position) return {};
    const u32 length = common_length(team_, source, position, least(+glance, longest_at(position)));
    return length < min_match ? Match{} : Match::of(length, position - source, position % stretch);
  }

  VENTURI_TEAM void find_candidates(u32 row, u32 parsed, Each<Candidates>& candidates) {
    const auto for_positions = [&](auto visit) {
      for (const u32 t : team_.threads()) {
        VENTURI_UNROLLED
        for (u32 i = 0; i < stretch; ++i) {
          const u32 position = row * row_bytes + t * stretch + i;
          if (position + matchless_end > bytes_) continue;
          visit(candidates[t].at[i], position, table_entry(team_, four_bytes(team_, position)));
        }
      }
    };
    for (const u32 t : team_.threads()) candidates[t] = {};
    for_positions([&](Match& best, u32 position, const u8* entry) {
      if (position >= parsed) best = compare(read<u32>(entry), position);
    });
    team_.sync();
    for_positions([&](Match& /*best*/, u32 position, u8* entry) {
      atomic_max(entry, row << position_bits | (~position & position_mask));
    });
    team_.sync();
    for_positions([&](Match& best, u32 position, const u8* entry) {
      if (position < parsed || best.length() == glance) return;
      best.bits = greatest(best.bits, compare(read<u32>(entry), position).bits);
    });
  }

  /// Takes each match that it meets, unless the next position has a longer one.
  VENTURI_TEAM u32 walk(u32 first, u32 entry, Candidates& candidates, Chosen& chosen) const {
    chosen = {};
    u32 next = entry - first;
    VENTURI_UNROLLED
    for (u32 i = 0; i < stretch; ++i) {
      const Match match = candidates.at[i];
      const bool postpones =
          i + 1 < stretch && candidates.at[(i + 1) % stretch].length() > match.length();
      if (i < next || match.bits == 0 || postpones) continue;
      chosen = {chosen.match[1], match};
      next = i + match.length();
    }
    Match& last = chosen.match[1];
    if (last.length() < glance) return first + greatest(next, +stretch);
    const u32 position = first + last.place();
    if (candidates.extended.bits == 0 || candidates.extended.place() != last.place()) {
      const u32 length =
          common_length(team_, position - last.distance(), position, longest_at(position));
      candidates.extended = Match::of(length, last.distance(), last.place());
    }
    last = candidates.extended;
    return position + last.length();
  }

  /// The rows before have covered the tile up to `parsed`. Returns how far this one does.
  VENTURI_TEAM u32 parse_row(u32 row, u32 parsed, Each<Chosen>& result) {
    Each<Candidates> candidates;
    find_candidates(row, parsed, candidates);
    Each<u32> entries;
    Each<Chosen> chosen;
    const u32 end = settle(team_, parsed, row * row_bytes, stretch, entries, [&](u32 t, u32 entry) {
      return walk(row * row_bytes + t * stretch, entry, candidates[t], chosen[t]);
    });
    result = chosen;
    return end;
  }

  static VENTURI_TEAM u32 extension_bytes(u32 length) { return (length + 255 - long_length) / 255; }

  static VENTURI_TEAM u8* write_extension(u8* out, u32 length) {
    if (length < long_length) return out;
    VENTURI_ROLLED
    for (length -= long_length; length >= 255; length -= 255) *out++ = 255;
    *out = static_cast<u8>(length);
    return out + 1;
  }

  static VENTURI_TEAM u8* write_token(u8* out, u32 literals, u32 match_excess) {
    *out = static_cast<u8>(least(literals, +long_length) << 4 | least(match_excess, +long_length));
    return write_extension(out + 1, literals);
  }

  /// Calls `visit(first literal, literals, match)` for the sequences whose matches a thread chose.
  template <class Visitor>
  static VENTURI_TEAM void for_sequences(u32 first, const Chosen& chosen, u32 covered,
                                         Visitor visit) {
    VENTURI_UNROLLED
    for (const Match match : chosen.match) {
      if (match.bits == 0) continue;
      visit(covered, first + match.place() - covered, match);
      covered = first + match.place() + match.length();
    }
  }

  VENTURI_TEAM bool write_row(u32 row, const Each<Chosen>& chosen, u32 limit) {
    const auto first = [&](u32 t) { return row * row_bytes + t * stretch; };
    Each<u32> covered, before;
    for (const u32 t : team_.threads()) {
      const Match last = chosen[t].match[1];
      covered[t] = last.bits == 0 ? 0 : first(t) + last.place() + last.length();
    }
    const u32 row_covers = team_.scan_max(covered);
    for (const u32 t : team_.threads()) {
      covered[t] = greatest(covered[t], covered_);
      before[t] = 0;
      for_sequences(first(t), chosen[t], covered[t], [&](u32 /*from*/, u32 literals, Match match) {
        before[t] +=
            3 + extension_bytes(literals) + literals + extension_bytes(match.length() - min_match);
      });
    }
    const u32 size = team_.scan(before);
    if (written_ + size > limit) return false;
    for (const u32 t : team_.threads()) {
      u8* out = team_.scratch.payload + written_ + before[t];
      for_sequences(first(t), chosen[t], covered[t], [&](u32 from, u32 literals, Match match) {
        out = write_token(out, literals, match.length() - min_match);
        copy_bytes(out, team_.scratch.tile + from, literals);
        out[literals] = static_cast<u8>(match.distance());
        out[literals + 1] = static_cast<u8>(match.distance() >> 8);
        out = write_extension(out + literals + 2, match.length() - min_match);
      });
    }
    covered_ = greatest(covered_, row_covers);
    written_ += size;
    return true;
  }

  VENTURI_TEAM u32 write_last_literals(u32 limit) {
    const u32 literals = bytes_ - covered_;
    const u32 first = written_ + 1 + extension_bytes(literals);
    if (first + literals > limit) return no_fit;
    for (const u32 t : team_.threads()) {
      if (t == 0) write_token(team_.scratch.payload + written_, literals, 0);
      for (u32 i = t; i < literals; i += team_threads) {
        team_.scratch.payload[first + i] = team_.scratch.tile[covered_ + i];
      }
    }
    return first + literals;
  }

  Team& team_;
  u32 bytes_;
  u32 covered_ = 0;  ///< Bytes of the tile that the sequences written so far stand for.
  u32 written_ = 0;
};

}  // namespace venturi::codec::lz4
