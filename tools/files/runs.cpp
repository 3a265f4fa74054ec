// The bytes of a number differ in how much they vary. That shows cheaply where an array begins, but
// not which byte is an element's first, as either end can be dead. So there the codec is asked.
#include "tools/files/runs.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "codec/cpu/codec.hpp"

namespace venturi::files {
namespace {

constexpr size_t widest_element = 8;
constexpr size_t glance_bytes = kib;
constexpr size_t bytes_between_glances = 2 * size_t{codec::tile_bytes};

/// How many values occur at each offset, modulo the widest element.
using Variety = std::array<int, widest_element>;

Variety variety_at(std::span<const u8> bytes) {
  std::array<std::array<u8, 256>, widest_element> occurs{};
  // Spread out, since neighbours are often equal. An odd step meets all of a record's fields.
  const size_t step = std::min<size_t>(7, bytes.size() / glance_bytes) * widest_element;
  for (size_t at = 0; at < glance_bytes / widest_element * step; at += step) {
    for (size_t offset = 0; offset < widest_element; ++offset)
      occurs[offset][bytes[at + offset]] = 1;
  }
  Variety variety{};
  // Text has no byte below a tab, and would often seem to have elements by chance.
  if (std::ranges::all_of(occurs, [](const auto& one) { return load<u64>(one.data()) == 0; }))
    return variety;
  for (size_t offset = 0; offset < widest_element; ++offset)
    variety[offset] = std::accumulate(occurs[offset].begin(), occurs[offset].end(), u8{0});
  return variety;
}

bool are_alike(const Variety& one, const Variety& other, size_t rotation, int slack) {
  for (size_t offset = 0; offset < widest_element; ++offset) {
    const auto [less, more] = std::minmax(one[offset], other[(offset + rotation) % widest_element]);
    if (more > less + less / 2 + slack) return false;
  }
  return true;
}

/// It is 1 for text and noise.
size_t element_bytes_by(const Variety& variety) {
  size_t bytes = 1;
  while (bytes < widest_element && !are_alike(variety, variety, bytes, 1)) bytes *= 2;
  return bytes;
}

/// A part of a piece whose glances are alike.
struct Stretch {
  size_t begin;
  size_t end;
  std::array<size_t, widest_element + 1> glances_by_width{};

  [[nodiscard]] size_t width() const {
    const auto most = std::max_element(glances_by_width.begin() + 2, glances_by_width.end());
    return *most == 0 ? 1 : static_cast<size_t>(most - glances_by_width.begin());
  }
};

std::vector<Stretch> stretches_in(std::span<const u8> bytes) {
  // Data that keeps changing its look must not have every tile coded many times over.
  const size_t most_stretches = 4 + bytes.size() / (128 * kib);
  constexpr int chance = 6;
  std::vector<Stretch> stretches;
  Variety first{};
  for (size_t at = 0; at + 2 * glance_bytes <= bytes.size(); at += bytes_between_glances) {
    const Variety variety = variety_at(bytes.subspan(at));
    if (at == 0 || (stretches.size() < most_stretches && !are_alike(variety, first, 0, chance))) {
      if (at > 0) stretches.back().end = at;
      stretches.push_back({at, bytes.size()});
      first = variety;
    }
    ++stretches.back().glances_by_width[element_bytes_by(variety)];
  }
  return stretches;
}

struct Reading {
  size_t shift = 0;
  size_t reversed_bytes = 0;

  bool operator==(const Reading&) const = default;
};

/// Of the frames for so many tiles from all over `bytes`.
size_t coded_bytes(std::span<const u8> bytes, size_t tiles, ElementType type, Reading reading) {
  std::array<u8, codec::tile_bytes> tile;
  alignas(codec::frame_unit) std::array<u8, codec::max_frame_bytes(codec::tile_bytes)> frame;
  const size_t words = bytes.size() / widest_element - 1;
  const size_t size = std::min(tile.size(), words * widest_element);
  tiles = std::min(tiles, words * widest_element / size);
  size_t coded = 0;
  for (size_t i = 0; i < tiles; ++i) {
    const size_t last = words - size / widest_element;
    const size_t word = tiles == 1 ? last / 2 : last * i / (tiles - 1);
    std::copy_n(&bytes[word * widest_element + reading.shift], size, tile.begin());
    reverse_elements({{tile.data(), size}, reading.reversed_bytes});
    const codec::Operand operand{tile.data()};
    coded += codec::cpu::run({{.bytes = size, .type = type, .frame = frame.data()}, {&operand, 1}});
  }
  return coded;
}

/// A wrong reading can win on one tile by luck, and lose badly on the next. So one tile only picks
/// the finalists. The bytes as they are, and then the reading before, win unless clearly beaten.
Reading best_reading(std::span<const u8> bytes, ElementType type, size_t width, Reading before) {
  constexpr size_t most_finalists = 4;
  constexpr size_t tiles_of_final = 8;
  std::vector<Reading> finalists = {{}};
  if (before != Reading{}) finalists.push_back(before);
  if (width > 1) {
    std::multimap<size_t, Reading> ranking;
    for (size_t i = 0; i < 2 * width; ++i) {
      const Reading reading{i % width, i / width * width};
      ranking.emplace(coded_bytes(bytes, 1, type, reading), reading);
    }
    for (const auto& [coded, reading] : ranking) {
      if (coded > ranking.begin()->first * 9 / 8 || finalists.size() == most_finalists) break;
      if (reading != Reading{} && reading != before) finalists.push_back(reading);
    }
  }
  if (finalists.size() == 1) return {};
  Reading best;
  size_t least = SIZE_MAX;
  for (const Reading reading : finalists) {
    const size_t coded = coded_bytes(bytes, tiles_of_final, type, reading);
    if (coded + coded / 200 + codec::frame_unit >= least) continue;
    least = coded;
    best = reading;
  }
  return best;
}

template <class Element>
void reverse_each(std::span<u8> bytes, Element (*reversed)(Element)) {
  for (size_t at = 0; at + sizeof(Element) <= bytes.size(); at += sizeof(Element))
    store(&bytes[at], reversed(load<Element>(&bytes[at])));
}

}  // namespace

std::vector<Run> runs_in(const Piece& piece) {
  const size_t named_width = element_bytes(piece.type);
  if (named_width * piece.group_bytes > 1 && piece.order != ByteOrder::unknown)
    return {{piece.bytes, piece.order == ByteOrder::big ? named_width : 0}};
  std::vector<Run> runs;
  Reading reading;
  size_t begin = 0;
  const auto end_run = [&](size_t end) {
    if (end > begin)
      runs.push_back({piece.bytes.subspan(begin, end - begin), reading.reversed_bytes});
    begin = end;
  };
  size_t width = 1;
  for (const Stretch& stretch : stretches_in(piece.bytes)) {
    width = named_width > 1 && stretch.width() > 1 ? named_width : stretch.width();
    const Reading best =
        best_reading(piece.bytes.subspan(stretch.begin, stretch.end - stretch.begin), piece.type,
                     width, reading);
    if (best == reading) continue;
    // A ragged end would cost its tile the type, so a run ends just after a whole one.
    end_run(stretch.begin + begin % codec::tile_bytes +
            (best.shift - reading.shift) % widest_element);
    reading = best;
  }
  end_run(piece.bytes.size() - (piece.bytes.size() - begin) % std::max(width, named_width));
  end_run(piece.bytes.size());
  return runs;
}

void reverse_elements(const Run& run) {
  if (run.reversed_bytes == sizeof(u16))
    reverse_each<u16>(run.bytes, [](u16 one) { return __builtin_bswap16(one); });
  if (run.reversed_bytes == sizeof(u32))
    reverse_each<u32>(run.bytes, [](u32 one) { return __builtin_bswap32(one); });
  if (run.reversed_bytes == sizeof(u64))
    reverse_each<u64>(run.bytes, [](u64 one) -> u64 { return __builtin_bswap64(one); });
}

}  // namespace venturi::files
