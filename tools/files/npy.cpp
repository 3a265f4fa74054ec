#include <algorithm>

#include "base/error.hpp"
#include "tools/files/file_type.hpp"
#include "tools/files/layout.hpp"

namespace venturi::files {
namespace {

/// The value of the key 'descr' in a header, which is a Python dictionary. For records it is empty.
std::string_view descriptor_in(std::string_view header) {
  constexpr std::string_view quotes = "'\"";
  const size_t key = std::min(header.find("'descr'"), header.find("\"descr\""));
  const size_t colon = header.find(':', key);
  const size_t value = header.find_first_not_of(": \t", colon);
  if (value == std::string_view::npos)
    throw Error(Status::invalid_argument, "its header has no 'descr'");
  if (quotes.find(header[value]) == std::string_view::npos) return {};
  return header.substr(value + 1, header.find_first_of(quotes, value + 1) - value - 1);
}

/// What the codecs have no type for is bytes: big-endian numbers, strings and records among them.
ElementType type_of(std::string_view descriptor) {
  if (descriptor.starts_with('<') || descriptor.starts_with('=')) descriptor.remove_prefix(1);
  if (descriptor.starts_with("M8") || descriptor.starts_with("m8")) return ElementType::i64;
  if (descriptor == "c8" || descriptor == "c16")
    return descriptor == "c8" ? ElementType::f32 : ElementType::f64;
  if (descriptor.size() != 2 || descriptor.find_first_of("iuf") != 0) return ElementType::u8;
  return element_type_named(concat(descriptor[0], 8 * (descriptor[1] - '0')))
      .value_or(ElementType::u8);
}

}  // namespace

Layout npy_layout(const ReadStart& read_start) {
  constexpr std::string_view magic = "\x93NUMPY";
  constexpr size_t length_at = magic.size() + 2;
  const std::span<const u8> start = read_start(length_at + sizeof(u32));
  if (std::memcmp(start.data(), magic.data(), magic.size()) != 0) {
    throw Error(Status::invalid_argument, "it does not start with NumPy's magic number");
  }
  const int version = start[magic.size()];
  if (version < 1 || version > 3)
    throw Error(Status::invalid_argument, "its format version, ", version, ", is unknown");
  const u64 first = length_at + (version == 1 ? sizeof(u16) : sizeof(u32));
  const u64 length = version == 1 ? load<u16>(&start[length_at]) : load<u32>(&start[length_at]);
  const std::span<const u8> header = read_start(first + length).subspan(first);
  return {{first + length, ElementType::u8},
          {Segment::endless,
           type_of(descriptor_in({reinterpret_cast<const char*>(header.data()), header.size()}))}};
}

}  // namespace venturi::files
