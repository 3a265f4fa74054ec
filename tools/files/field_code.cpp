#include "tools/files/field_code.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include "codec/cpu/vectors.hpp"
#include "codec/stages/column.hpp"
#include "tools/files/rans.hpp"

namespace venturi::files {
namespace {

constexpr u32 magic = 0x46544E56;  // "VNTF"
/// The records that fit in so many bytes are a *section*, which has its own codes.
constexpr size_t section_bytes = 256 * kib;
constexpr size_t sampled_records = 2048;

struct Shape {
  std::vector<u16> widths;  ///< Of the fields.
  bool rotates = false;     ///< Moves a number's sign to its end, so that an exponent fills a byte.

  [[nodiscard]] size_t record_bytes() const {
    return std::reduce(widths.begin(), widths.end(), size_t{0});
  }

  [[nodiscard]] bool is_of_numbers() const {
    return record_bytes() == widths.size() && std::has_single_bit(widths.size()) &&
           widths.size() <= sizeof(u64);
  }

  /// Of the whole records that are next in `block`.
  [[nodiscard]] size_t next_section(size_t block_bytes) const {
    return std::min(section_bytes, block_bytes) / record_bytes() * record_bytes();
  }
};

/// Counts one byte of records from all over `bytes`.
rans::Counts sample_of(std::span<const u8> bytes, size_t record_bytes, size_t offset) {
  const size_t step = (bytes.size() / record_bytes / sampled_records | 1) * record_bytes;
  rans::Counts counts{};
  for (size_t at = offset; at < bytes.size(); at += step) ++counts[bytes[at]];
  return counts;
}

/// A byte joins the field before it, if they differ little more than samples do by chance.
Shape shape_of(std::span<const u8> block, ElementType type, size_t record_bytes) {
  constexpr double chance_bits = 400;
  const bool has_wide_exponent = is_float(type) && type != ElementType::f16;
  if (element_bytes(type) > 1) return {std::vector<u16>(element_bytes(type), 1), has_wide_exponent};
  Shape shape;
  rans::Counts field{};
  for (size_t offset = 0; offset < record_bytes; ++offset) {
    const rans::Counts own = sample_of(block, record_bytes, offset);
    rans::Counts both;
    std::ranges::transform(field, own, both.begin(), std::plus());
    const bool joins = offset > 0 && rans::entropy_bits(both) < rans::entropy_bits(field) +
                                                                    rans::entropy_bits(own) +
                                                                    chance_bits;
    if (!joins) shape.widths.push_back(0);
    ++shape.widths.back();
    field = joins ? both : own;
  }
  return shape;
}

template <bool ToFields, class Number, int Turn>
void move_numbers(const u8* __restrict from, u8* __restrict to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if constexpr (ToFields) {
      const Number number = std::rotl(load<Number>(from + i * sizeof(Number)), Turn);
      for (size_t byte = 0; byte < sizeof(Number); ++byte)
        to[byte * count + i] = static_cast<u8>(number >> (8 * byte));
    } else {
      Number number = 0;
      for (size_t byte = 0; byte < sizeof(Number); ++byte)
        number |= static_cast<Number>(Number{from[byte * count + i]} << (8 * byte));
      store(to + i * sizeof(Number), std::rotr(number, Turn));
    }
  }
}

/// From records to fields, or back.
template <bool ToFields>
void rearrange(const Shape& shape, std::span<const u8> from, u8* to) {
  const size_t record_bytes = shape.record_bytes();
  const size_t count = from.size() / record_bytes;
  if (shape.is_of_numbers()) {
    return codec::with_word(static_cast<u32>(record_bytes), [&]<class Number>(Number) {
      codec::cpu::vectorised([&] {
        if (shape.rotates) return move_numbers<ToFields, Number, 1>(from.data(), to, count);
        move_numbers<ToFields, Number, 0>(from.data(), to, count);
      });
    });
  }
  size_t offset = 0;
  for (const size_t width : shape.widths) {
    for (size_t i = 0; i < count; ++i) {
      const size_t in_record = i * record_bytes + offset;
      const size_t in_field = offset * count + i * width;
      std::memcpy(to + (ToFields ? in_field : in_record), &from[ToFields ? in_record : in_field],
                  width);
    }
    offset += width;
  }
}

template <class Number>
void append(std::vector<u8>& code, Number number) {
  code.resize(code.size() + sizeof(Number));
  store(&code[code.size() - sizeof(Number)], number);
}

/// A field that would gain less than about 1% is not worth the time.
void append_field(std::span<const u8> field, std::vector<u8>& code) {
  const size_t start = code.size() + sizeof(u32);
  code.resize(start);
  const rans::Counts sample = sample_of(field, 1, 0);
  if (rans::entropy_bits(sample) < 7.84 * std::reduce(sample.begin(), sample.end()))
    rans::encode(field, code);
  if (code.size() == start || code.size() - start >= field.size()) {
    code.resize(start);
    code.insert(code.end(), field.begin(), field.end());
  }
  store(&code[start - sizeof(u32)], static_cast<u32>(code.size() - start));
}

/// From the start of `code`, like the next.
template <class Number>
std::optional<Number> take(std::span<const u8>& code) {
  if (code.size() < sizeof(Number)) return std::nullopt;
  const auto number = load<Number>(code.data());
  code = code.subspan(sizeof(Number));
  return number;
}

std::optional<Shape> take_shape(std::span<const u8>& code) {
  if (take<u32>(code) != magic) return std::nullopt;
  const u16 flags = take<u16>(code).value_or(0);
  const u16 fields = take<u16>(code).value_or(0);
  if (flags > 1 || fields == 0 || fields > FieldCoder::most_record_bytes) return std::nullopt;
  Shape shape{std::vector<u16>(fields), flags == 1};
  for (u16& width : shape.widths) width = take<u16>(code).value_or(0);
  if (std::ranges::count(shape.widths, 0) != 0 ||
      shape.record_bytes() > FieldCoder::most_record_bytes ||
      (shape.rotates && !shape.is_of_numbers())) {
    return std::nullopt;
  }
  return shape;
}

bool take_field(std::span<const u8>& code, std::span<u8> field) {
  const std::optional<u32> bytes = take<u32>(code);
  if (!bytes || *bytes > std::min(code.size(), field.size())) return false;
  const std::span<const u8> own = code.first(*bytes);
  code = code.subspan(*bytes);
  if (own.size() < field.size()) return rans::decode(own, field);
  std::ranges::copy(own, field.begin());
  return true;
}

}  // namespace

std::span<const u8> FieldCoder::encode(std::span<const u8> block, ElementType type,
                                       size_t record_bytes, size_t limit) {
  const Shape shape = shape_of(block, type, record_bytes);
  code_.clear();
  append(code_, magic);
  append(code_, static_cast<u16>(shape.rotates));
  append(code_, static_cast<u16>(shape.widths.size()));
  for (const u16 width : shape.widths) append(code_, width);
  code_.reserve(limit + 2 * section_bytes);
  while (const size_t bytes = shape.next_section(block.size())) {
    if (code_.size() >= limit) return {};
    fields_.resize(bytes);
    rearrange<true>(shape, block.first(bytes), fields_.data());
    const size_t count = bytes / shape.record_bytes();
    std::span<const u8> rest = fields_;
    for (const size_t width : shape.widths) {
      append_field(rest.first(width * count), code_);
      rest = rest.subspan(width * count);
    }
    block = block.subspan(bytes);
  }
  code_.insert(code_.end(), block.begin(), block.end());
  return code_.size() < limit ? code_ : std::span<const u8>();
}

bool FieldCoder::decode(std::span<const u8> code, std::span<u8> block) {
  const std::optional<Shape> shape = take_shape(code);
  if (!shape) return false;
  while (const size_t bytes = shape->next_section(block.size())) {
    fields_.resize(bytes);
    const size_t count = bytes / shape->record_bytes();
    std::span<u8> rest = fields_;
    for (const size_t width : shape->widths) {
      if (!take_field(code, rest.first(width * count))) return false;
      rest = rest.subspan(width * count);
    }
    rearrange<false>(*shape, fields_, block.data());
    block = block.subspan(bytes);
  }
  if (code.size() != block.size()) return false;
  std::ranges::copy(code, block.begin());
  return true;
}

bool FieldCoder::is_field_code(std::span<const u8> code) { return take<u32>(code) == magic; }

}  // namespace venturi::files
