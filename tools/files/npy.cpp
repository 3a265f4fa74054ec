#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "tools/files/file_type.hpp"
#include "tools/files/layout.hpp"

namespace venturi::files {
namespace {

/// What follows a key of the header, which is a Python dictionary. Empty if it lacks the key.
std::string_view value_in(std::string_view header, std::string_view key) {
  const size_t place =
      std::min(header.find(concat('\'', key, '\'')), header.find(concat('"', key, '"')));
  return header.substr(
      std::min(header.find_first_not_of(": \t", header.find(':', place)), header.size()));
}

/// For records it is empty.
std::string_view descriptor_in(std::string_view header) {
  constexpr std::string_view quotes = "'\"";
  const std::string_view value = value_in(header, "descr");
  if (value.empty()) throw Error(Status::invalid_argument, "its header has no 'descr'");
  if (quotes.find(value.front()) == std::string_view::npos) return {};
  return value.substr(1, value.find_first_of(quotes, 1) - 1);
}

/// The product of the numbers in a text. Empty if that is more than any file holds.
std::optional<u64> product_in(std::string_view text, u64 product) {
  constexpr std::string_view digits = "0123456789";
  for (size_t at = 0; (at = text.find_first_of(digits, at)) != std::string_view::npos;
       at = text.find_first_not_of(digits, at)) {
    u64 number = 0;
    if (std::from_chars(text.data() + at, text.data() + text.size(), number).ec != std::errc() ||
        __builtin_mul_overflow(product, number, &product) || product >> 62 != 0)
      return std::nullopt;
  }
  return product;
}

std::optional<u64> bytes_of_array(std::string_view header, std::string_view descriptor) {
  const std::string_view shape = value_in(header, "shape");
  const std::string_view kind = descriptor.substr(0, descriptor.find('['));
  if (!shape.starts_with('(') || kind.empty() || kind.find('O') != std::string_view::npos)
    return std::nullopt;
  const std::optional<u64> each =
      product_in(kind, kind.find('U') != std::string_view::npos ? 4 : 1);
  return each ? product_in(shape.substr(0, shape.find(')')), *each) : std::nullopt;
}

/// What the codecs have no type for is bytes: strings and records among them.
ElementType type_of(std::string_view descriptor) {
  if (descriptor.find_first_of("<=>") == 0) descriptor.remove_prefix(1);
  if (descriptor.starts_with("M8") || descriptor.starts_with("m8")) return ElementType::i64;
  if (descriptor == "c8" || descriptor == "c16")
    return descriptor == "c8" ? ElementType::f32 : ElementType::f64;
  if (descriptor.size() != 2 || descriptor.find_first_of("iuf") != 0) return ElementType::u8;
  return element_type_named(concat(descriptor[0], 8 * (descriptor[1] - '0')))
      .value_or(ElementType::u8);
}

}  // namespace

NpyRecord read_npy_record(FileView& file, u64 offset) {
  constexpr size_t length_at = npy_magic.size() + 2;
  const std::span<const u8> start = file.at(offset, length_at + sizeof(u32));
  if (!as_text(start).starts_with(npy_magic))
    throw Error(Status::invalid_argument, "it does not start with NumPy's magic number");
  const int version = start[npy_magic.size()];
  if (version < 1 || version > 3)
    throw Error(Status::invalid_argument, "its format version, ", version, ", is unknown");
  const u64 first = offset + length_at + (version == 1 ? sizeof(u16) : sizeof(u32));
  const u64 length = version == 1 ? load<u16>(&start[length_at]) : load<u32>(&start[length_at]);
  const std::string_view header = as_text(file.at(first, length));
  const std::string_view descriptor = descriptor_in(header);
  return {first + length, bytes_of_array(header, descriptor), type_of(descriptor),
          descriptor.starts_with('>') ? ByteOrder::big : ByteOrder::little};
}

// Whatever follows the last record is taken for more of its elements.
Layout npy_layout(FileView& file, NamedArrays& arrays) {
  Layout layout;
  NpyRecord record = read_npy_record(file, 0);
  arrays.push_back({0, record.begin});
  for (u64 count = 1; file.size() && record.bytes && count < most_arrays; ++count) {
    const u64 end = record.begin + *record.bytes;
    if (!file.has_text_at(end, npy_magic)) break;
    add_array(layout, record.begin, end, record.type, record.order);
    record = read_npy_record(file, end);
    arrays.push_back({count, record.begin});
  }
  add_array(layout, record.begin, Segment::endless, record.type, record.order);
  return layout;
}

}  // namespace venturi::files
