#include "tests/codec/spec_decoder.hpp"

#include <lz4.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <map>
#include <numeric>
#include <stdexcept>

namespace venturi::test {
namespace {

using Number = std::uint64_t;
using Numbers = std::vector<Number>;

class BitReader {
 public:
  BitReader(const std::vector<std::uint8_t>& bytes, Number offset)
      : bytes_(bytes), position_(8 * offset), start_(position_) {}

  Number take(Number bits) {
    Number value = 0;
    for (Number bit = 0; bit < bits; ++bit, ++position_) {
      value |= Number{(bytes_.at(position_ / 8) >> (position_ % 8)) & 1U} << bit;
    }
    return value;
  }

  [[nodiscard]] Number taken() const { return position_ - start_; }

  Numbers take_each(Number count, Number bits) {
    Numbers values(count);
    for (Number& value : values) value = take(bits);
    return values;
  }

  /// `count` values, and then the padding to a multiple of `unit` bytes.
  Numbers take_array(Number count, Number bits, Number unit) {
    Numbers values = take_each(count, bits);
    while ((position_ - start_) % (8 * unit) != 0) ++position_;
    return values;
  }

 private:
  const std::vector<std::uint8_t>& bytes_;
  Number position_;
  Number start_;
};

struct Type {
  Number bytes;
  Number low_bytes;
  Number head_mantissa_bits;
  bool is_integer = false;
};

Type type_of(Number code) {
  constexpr std::array<Type, 6> from_f16_on = {
      {{2, 1, 2}, {4, 2, 7}, {8, 6, 4}, {2, 0, 7}, {1, 0, 3}, {1, 0, 2}}};
  return code == 0 ? Type{1, 0, 0, true} : from_f16_on.at(code - 6);
}

Numbers read_ranked(BitReader& reader, Number kept, Number listed, Number code) {
  const bool escapes = code == 1;
  const Number bits = escapes ? 2 : code - 2;
  const Numbers slots = reader.take_array((kept + 15) / 16 * 16, bits, 4);
  Numbers table = reader.take_each(listed, 8);
  table.resize(256);
  Numbers symbols(kept);
  for (Number i = 0; i < kept; ++i) {
    const Number fixed = slots[i / 16 * 16 + 2 * (i % 8) + i % 16 / 8];
    Number zeros = 0;
    while ((!escapes || fixed == 3) && reader.take(1) == 0) ++zeros;
    symbols[i] = table.at(escapes ? fixed + zeros : zeros << bits | fixed);
  }
  return symbols;
}

Numbers read_ladder(BitReader& reader, Number kept, Number levels) {
  const Numbers escapes = reader.take_array(levels, 16, 1);
  const Numbers named = reader.take_array(3 * levels, 8, 4);
  std::vector<Numbers> codes;
  Number count = kept;
  for (Number level = 0; level < levels; ++level) {
    codes.push_back(reader.take_array(count, 2, 4));
    count = escapes[level];
  }
  const Numbers tail = reader.take_array(count, 8, 1);
  Numbers next(levels + 1);
  Numbers symbols(kept);
  for (Number& symbol : symbols) {
    Number level = 0;
    Number code = 3;
    while (level < levels && (code = codes[level].at(next[level]++)) == 3) ++level;
    symbol = level < levels ? named[3 * level + code] : tail.at(next[levels]++);
  }
  return symbols;
}

Number head_of(const Type& type, Number symbol, Number rest) {
  if (type.is_integer) return (symbol << 3 | symbol >> 5) % 256 | rest;
  const Number m = type.head_mantissa_bits;
  Number exponent = symbol;
  if (type.bytes == 8) {
    const Number surprise = ((rest >> 5) & 1) << 2 | rest >> 6;
    exponent |= (surprise ^ (symbol >= 128 ? 3 : 4)) << 8;
  }
  const Number sign = (rest >> m) & 1;
  return sign << (8 * (type.bytes - type.low_bytes) - 1) | exponent << m | (rest % (1U << m));
}

void decode_floats(BitReader reader, const Type& type, Number count,
                   std::vector<std::uint8_t>& out) {
  const Number kept = reader.take(16);
  const Number listed = reader.take(8);
  const Number code = reader.take(4);
  Number shift = reader.take(4);
  const Numbers widths = reader.take_array(8, 4, 8);
  const Numbers present = kept < count ? reader.take_array(count, 1, 8) : Numbers(count, 1);
  std::vector<Numbers> planes;
  for (Number plane = 0; plane <= type.low_bytes; ++plane) {
    planes.push_back(reader.take_array(kept, widths[plane], 8));
    for (Number& value : planes.back()) value <<= shift;
    if (widths[plane] != 0) shift = 0;
  }
  const Numbers symbols =
      code == 0 ? read_ladder(reader, kept, listed) : read_ranked(reader, kept, listed, code);
  Number next = 0;
  for (const Number is_present : present) {
    Number element = 0;
    if (is_present != 0) {
      element = head_of(type, symbols.at(next), planes.back().at(next)) << (8 * type.low_bytes);
      for (Number low = 0; low < type.low_bytes; ++low) element |= planes[low][next] << (8 * low);
      ++next;
    }
    for (Number byte = 0; byte < type.bytes; ++byte) out.push_back((element >> (8 * byte)) & 0xFF);
  }
}

using Bytes = std::vector<std::uint8_t>;

void append(const Numbers& values, Number bytes, Bytes& out) {
  for (const Number value : values) {
    for (Number byte = 0; byte < bytes; ++byte) out.push_back((value >> (8 * byte)) & 0xFF);
  }
}

void decode_binned(BitReader reader, Number count, Bytes& out) {
  Bytes floats;
  decode_floats(reader, type_of(9), count, floats);
  reader.take(40);
  const Number shift = reader.take(8);
  const Number least = reader.take(16);
  Numbers values = BitReader(floats, 0).take_each(count, 16);
  for (Number& value : values)
    value = least + ((value >> 7 & 0xFF) << shift) + value % (1U << shift);
  append(values, 2, out);
}

bool has_short_halves(BitReader reader) { return reader.take(41) >> 40 == 1; }

void decode_short_halves(BitReader reader, Number count, Bytes& out) {
  Bytes floats;
  decode_floats(reader, type_of(9), count, floats);
  Numbers values = BitReader(floats, 0).take_each(count, 16);
  for (Number& value : values) value = (value & 0x8000) | value % 4096 * 8 | (value >> 12 & 7);
  append(values, 2, out);
}

Number sum_of(const Numbers& values) { return std::reduce(values.begin(), values.end()); }

Numbers read_kept(BitReader& reader, Number runs, Number count, Number per_share) {
  const Number shares = (count + per_share - 1) / per_share;
  Numbers kept;
  for (const Number mapped : runs == 2 ? reader.take_each(shares, 1) : Numbers(shares, 1)) {
    for (Number i = 0; i < per_share; ++i)
      kept.push_back(runs == 0 ? 1 : mapped * reader.take(mapped));
  }
  kept.resize(count);
  return kept;
}

/// The values are right in their low `bits`.
Numbers read_column(BitReader& reader, Number bits, Number count) {
  const Number order = reader.take(2);
  const Number runs = reader.take(2);
  const Number shift = reader.take(7);
  const Numbers widths = reader.take_each(3, 7);
  const Number base = reader.take(bits);
  Numbers values = reader.take_each(order, bits);
  Numbers kept = read_kept(reader, runs, count, 512 / bits);
  std::fill_n(kept.begin(), std::min(order, count), 0);
  const Numbers wider = reader.take_each(sum_of(kept), widths[0] != widths[1] ? 1 : 0);
  const Numbers widest = reader.take_each(sum_of(wider), widths[1] != widths[2] ? 1 : 0);
  values.resize(count);
  for (Number i = 0, next = 0, next_wider = 0; i < count; ++i) {
    if (kept[i] == 0) continue;
    const Number width = widths[wider[next++] == 0 ? 0 : 1 + widest[next_wider++]];
    const Number sign = width == 0 ? 0 : Number{1} << (width - 1);
    values[i] = base + (((reader.take(width) ^ sign) - sign) << shift);
  }
  for (Number pass = 0; pass < order; ++pass)
    std::partial_sum(values.begin(), values.end(), values.begin());
  return values;
}

template <class Real, class Integer>
Numbers read_decimals(BitReader& reader, Number count) {
  Real power = 1;
  for (Number places = reader.take(8); places > 0; --places) power *= 10;
  const Number columns = reader.take(8);
  Numbers values = read_column(reader, 8 * sizeof(Real), count);
  const Numbers corrections =
      columns == 2 ? read_column(reader, 8 * sizeof(Real), count) : Numbers(count);
  for (Number i = 0; i < count; ++i) {
    const Real quotient = static_cast<Real>(static_cast<Integer>(values[i])) / power;
    values[i] = static_cast<Number>(std::bit_cast<Integer>(quotient)) + corrections[i];
  }
  return values;
}

Bytes read_prefix_code(BitReader& reader) {
  const Number count = reader.take(16);
  reader.take(12);
  const Number size_bits = reader.take(4);
  Numbers lengths = reader.take_each(256, 1);
  for (Number& length : lengths) length = reader.take(4 * length);
  reader.take_each((count + 63) / 64, size_bits);
  std::map<Number, std::uint8_t> symbols;  // By their codes, each behind a leading 1.
  for (Number length = 1, code = 2; length <= 11; ++length, code *= 2) {
    for (Number symbol = 0; symbol < 256; ++symbol) {
      if (lengths[symbol] == length) symbols[code++] = static_cast<std::uint8_t>(symbol);
    }
  }
  Bytes bytes;
  for (Number code = 1; bytes.size() < count;) {
    code = 2 * code + reader.take(1);
    if (!symbols.contains(code)) continue;
    bytes.push_back(symbols[code]);
    code = 1;
  }
  return bytes;
}

void append_lz4(BitReader reader, Number bytes, Bytes& out) {
  const Numbers numbers = reader.take_each(reader.take(16), 8);
  const std::vector<char> block(numbers.begin(), numbers.end());
  std::vector<char> tile(bytes);
  const auto size = static_cast<int>(bytes);
  if (LZ4_decompress_safe(block.data(), tile.data(), static_cast<int>(block.size()), size) !=
      size) {
    throw std::runtime_error("liblz4 refuses a block");
  }
  out.insert(out.end(), tile.begin(), tile.end());
}

const std::map<Number, Number> sizes = {{1, 1}, {13, 2}, {3, 4}, {5, 8}};

Numbers read_places(BitReader& reader, Number count, Number changes, Number& low_bits) {
  Numbers places;
  if (changes == count) {
    while (places.size() < count) places.push_back(places.size());
    return places;
  }
  low_bits = 4 * changes <= count ? std::bit_width(count / changes) - 1 : 0;
  const Number marks = low_bits == 0 ? count : changes + ((count - 1) >> low_bits);
  for (Number mark = 0; mark < marks; ++mark) {
    if (reader.take(1) == 1)
      places.push_back(low_bits == 0 ? mark : (mark - places.size()) << low_bits);
  }
  return places;
}

Numbers changed(Numbers values, BitReader reader, Number length) {
  if (length == 0) return values;
  const Number changes = reader.take(14);
  const Number k = reader.take(6);
  Number g = 0;
  Numbers places = read_places(reader, values.size(), changes, g);
  Numbers amounts;
  for (Number& place : places) {
    place += reader.take(g);
    amounts.push_back(reader.take(k));
  }
  BitReader digits = reader;
  digits.take_each((8 * length - reader.taken()) / 2, 1);
  for (Number i = 0; i < changes; ++i) {
    Number m = 1;
    while (reader.take(1) == 0) ++m;
    const Number amount = amounts.at(i) + (((Number{2} << (m - 1)) - 2 + digits.take(m)) << k);
    values.at(places[i]) += amount % 2 == 0 ? -(amount / 2 + 1) : amount / 2 + 1;
  }
  return values;
}

void decode_tile(BitReader payload, Number scheme, Number type, Number bytes, Bytes& out) {
  switch (scheme) {
    case 0: return append(payload.take_each(bytes, 8), 1, out);
    case 1:
      if (type >= 12) return decode_binned(payload, bytes / 2, out);
      if (type == 6 && has_short_halves(payload))
        return decode_short_halves(payload, bytes / 2, out);
      return decode_floats(payload, type_of(type), bytes / type_of(type).bytes, out);
    case 2:
      return append(read_column(payload, 8 * sizes.at(type), bytes / sizes.at(type)),
                    sizes.at(type), out);
    case 3:
      return type == 7 ? append(read_decimals<float, std::int32_t>(payload, bytes / 4), 4, out)
                       : append(read_decimals<double, std::int64_t>(payload, bytes / 8), 8, out);
    case 4:
      return static_cast<void>(
          std::ranges::copy(read_prefix_code(payload), std::back_inserter(out)));
    case 5: return append_lz4(payload, bytes, out);
    case 6: return append_lz4(BitReader(read_prefix_code(payload), 0), bytes, out);
    default: throw std::runtime_error("a scheme is not in the specification");
  }
}

}  // namespace

std::vector<std::uint8_t> decode_by_the_spec(const std::vector<std::uint8_t>& frame,
                                             const std::vector<std::uint8_t>& base) {
  const Number tile_bytes = BitReader(frame, 6).take(16) == 1 ? 8192 : BitReader(frame, 8).take(32);
  const Number raw_bytes = BitReader(frame, 16).take(64);
  BitReader index(frame, 32);
  std::vector<std::uint8_t> out;
  while (out.size() < raw_bytes) {
    const Number bytes = std::min<Number>(tile_bytes, raw_bytes - out.size());
    BitReader payload(frame, 16 * index.take(32));
    const Number length = 16 * index.take(16);
    const Number scheme = index.take(8);
    const Number type = index.take(8);
    if (scheme != 15) {
      decode_tile(payload, scheme, type, bytes, out);
      continue;
    }
    const Number size = sizes.at(type);
    append(changed(BitReader(base, out.size()).take_each(bytes / size, 8 * size), payload, length),
           size, out);
  }
  return out;
}

}  // namespace venturi::test
