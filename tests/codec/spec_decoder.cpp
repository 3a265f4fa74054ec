#include "tests/codec/spec_decoder.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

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

  /// `count` values, and then the padding to a multiple of `unit` bytes.
  Numbers take_array(Number count, Number bits, Number unit) {
    Numbers values(count);
    for (Number& value : values) value = take(bits);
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
};

Type type_of(Number code) {
  constexpr std::array<Type, 6> from_f16_on = {
      {{2, 1, 2}, {4, 2, 7}, {8, 6, 4}, {2, 0, 7}, {1, 0, 3}, {1, 0, 2}}};
  return from_f16_on.at(code - 6);
}

Numbers read_symbols(BitReader& reader, Number kept, Number levels) {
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
  const Number levels = reader.take(16);
  const Numbers widths = reader.take_array(8, 4, 8);
  const Numbers present = kept < count ? reader.take_array(count, 1, 8) : Numbers(count, 1);
  std::vector<Numbers> planes;
  for (Number plane = 0; plane <= type.low_bytes; ++plane) {
    planes.push_back(reader.take_array(kept, widths[plane], 8));
  }
  const Numbers symbols = read_symbols(reader, kept, levels);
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

}  // namespace

std::vector<std::uint8_t> decode_by_the_spec(const std::vector<std::uint8_t>& frame) {
  const Number tile_bytes = BitReader(frame, 8).take(32);
  const Number raw_bytes = BitReader(frame, 16).take(64);
  BitReader index(frame, 32);
  std::vector<std::uint8_t> out;
  while (out.size() < raw_bytes) {
    const Number bytes = std::min<Number>(tile_bytes, raw_bytes - out.size());
    BitReader payload(frame, 16 * index.take(32));
    index.take(16);
    const Number scheme = index.take(8);
    const Number type = index.take(8);
    if (scheme == 1) {
      decode_floats(payload, type_of(type), bytes / type_of(type).bytes, out);
    } else {
      for (const Number byte : payload.take_array(bytes, 8, 1)) out.push_back(byte & 0xFF);
    }
  }
  return out;
}

}  // namespace venturi::test
