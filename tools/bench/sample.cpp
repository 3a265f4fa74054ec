#include "tools/bench/sample.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "codec/frame.hpp"
#include "tools/files/input_file.hpp"
#include "tools/files/runs.hpp"
#include "tools/support/generate.hpp"

namespace venturi::bench {
namespace {

using files::FileType;

/// A range of a file that holds elements.
struct Array {
  u64 begin;
  u64 end;
  ElementType type;
};

/// For a file with a header, an element type in `--type` says which arrays to take, and as what.
FileType type_of_file(const std::string& path, const std::string& type_flag) {
  const FileType by_flag = files::file_type_of(path, type_flag);
  if (by_flag.format != FileType::Format::raw) return by_flag;
  const FileType by_name = files::file_type_of(path, "");
  if (by_name.format != FileType::Format::raw) return by_name;
  if (!type_flag.empty() || files::element_type_named(files::extension_of(path))) return by_flag;
  throw Error(Status::invalid_argument, "without --type, the extension of ", path,
              " says what it holds; it is '", files::extension_of(path),
              "', but must be one of: ", files::list_file_types());
}

/// Without the header, and whatever follows the last array.
std::vector<Array> arrays_in(const files::Layout& layout, bool has_header, u64 file_bytes) {
  if (!has_header) return {{0, file_bytes, layout.front().type}};
  std::vector<Array> arrays;
  for (size_t i = 1; i + 1 < layout.size() && layout[i - 1].end < file_bytes; ++i)
    arrays.push_back({layout[i - 1].end, std::min(layout[i].end, file_bytes), layout[i].type});
  return arrays;
}

/// Keeps the arrays of one type: the one asked for if there are any, or else that with the most
/// bytes. Returns what to tell the user.
std::string keep_one_type(std::vector<Array>& arrays, std::optional<ElementType> asked) {
  std::map<ElementType, u64> bytes;
  for (const Array& array : arrays) bytes[array.type] += array.end - array.begin;
  const auto most = std::ranges::max_element(bytes, {}, [](auto entry) { return entry.second; });
  const ElementType kept = asked && bytes.contains(*asked) ? *asked : most->first;
  std::erase_if(arrays, [&](const Array& array) { return array.type != kept; });
  std::string text = concat("its ", name_of(kept), " elements");
  if (asked && *asked != kept) text += concat(", taken as ", name_of(*asked));
  if (bytes.size() == 1) return text;
  text += concat(" (", bytes[kept], " bytes); left out, unless --type names them:");
  for (const auto& [type, count] : bytes) {
    if (type != kept) text += concat(' ', name_of(type), " (", count, " bytes)");
  }
  return text;
}

support::Bytes read_start_of(std::span<const Array> arrays, files::PieceReader& pieces,
                             bool can_skip, size_t max_bytes) {
  support::Bytes bytes;
  for (const Array& array : arrays) {
    while (pieces.position() < array.end && bytes.size() < max_bytes) {
      const bool wanted = pieces.position() >= array.begin;
      if (!wanted && can_skip) {
        pieces.skip(1);
        continue;
      }
      const files::Piece piece = pieces.next();
      if (piece.bytes.empty()) return bytes;
      if (piece.order == files::ByteOrder::big)
        files::reverse_elements({piece.bytes, element_bytes(piece.type)});
      if (wanted) bytes.insert(bytes.end(), piece.bytes.begin(), piece.bytes.end());
    }
  }
  bytes.resize(std::min(bytes.size(), max_bytes));
  return bytes;
}

Sample read_sample(const Settings& settings, const std::string& file) {
  const FileType type = type_of_file(file, settings.type);
  const std::optional<ElementType> asked = files::element_type_named(settings.type);
  files::InputFile input(file, "reading");
  files::PieceReader pieces(input, type, mib);
  const bool has_header = type.format != FileType::Format::raw && pieces.objection().empty();
  std::vector<Array> arrays =
      arrays_in(pieces.layout(), has_header, input.size().value_or(files::Segment::endless));
  if (arrays.empty()) throw Error(Status::invalid_argument, file, " has no elements");
  Sample sample{.name = std::filesystem::path(file).filename(), .description = file};
  if (has_header) sample.description += ": " + keep_one_type(arrays, asked);
  if (!pieces.objection().empty()) sample.description = pieces.objection();
  sample.type = asked.value_or(arrays.front().type);
  sample.bytes = read_start_of(arrays, pieces, input.size().has_value(),
                               round_up(std::max(std::ranges::max(settings.sizes), 16 * mib), kib));
  return sample;
}

Sample generate_sample(const std::string& type_flag) {
  // A prime, so that a chunk in the wrong place cannot look right.
  constexpr size_t count = 524309;
  const ElementType type = type_flag.empty()
                               ? ElementType::bf16
                               : files::parse_element_type("without --data, --type", type_flag);
  return {concat("generated.", name_of(type)),
          concat("generated tensor-like ", name_of(type), " values; --data FILE measures your own"),
          type, support::tensor_like(type, count, 1)};
}

}  // namespace

size_t Sample::stride() const {
  // Whole tiles leave the codec the same ones, and keep the buffers' alignment.
  if (codec::tile_bytes % bytes.size() != 0) return codec::tile_bytes;
  constexpr size_t alignment = 256;
  return bytes.size() > alignment ? alignment : element_bytes(type);
}

support::Bytes Sample::from(size_t offset) const {
  support::Bytes result = bytes;
  std::ranges::rotate(result, result.begin() + static_cast<ptrdiff_t>(offset % bytes.size()));
  return result;
}

support::Bytes Sample::rotated(int rank, int ranks, size_t offset) const {
  const size_t count = bytes.size() / element_bytes(type);
  const size_t first = count * static_cast<size_t>(rank) / static_cast<size_t>(ranks);
  return from(first * element_bytes(type) + offset);
}

size_t Sample::whole_elements(size_t size) const {
  return std::max<size_t>(size / element_bytes(type), 1) * element_bytes(type);
}

support::Bytes poison_for(support::Bytes expected) {
  for (u8& byte : expected) byte ^= 0xFF;
  return expected;
}

Sample load_sample(const Settings& settings, const std::string& file) {
  if (file.empty()) return generate_sample(settings.type);
  Sample sample = read_sample(settings, file);
  if (sample.bytes.empty()) throw Error(Status::invalid_argument, file, " is empty");
  if (sample.bytes.size() % element_bytes(sample.type) != 0) {
    throw Error(Status::invalid_argument, file, " has ", sample.bytes.size(),
                " bytes, which is not a whole number of ", name_of(sample.type), " elements");
  }
  return sample;
}

void load_base(const Settings& settings, const std::string& file, Sample& sample) {
  Sample base = load_sample(settings, file);
  if (base.type != sample.type || base.bytes.size() != sample.bytes.size()) {
    throw Error(Status::invalid_argument, "the base ", file, " gives ", base.bytes.size(),
                " bytes of ", name_of(base.type), ", but ", sample.name, " gives ",
                sample.bytes.size(), " of ", name_of(sample.type));
  }
  sample.base = std::move(base.bytes);
  sample.description += "; against " + file;
}

}  // namespace venturi::bench
