#include "tools/bench/sample.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "tools/files/file_type.hpp"
#include "tools/support/generate.hpp"

namespace venturi::bench {
namespace {

ElementType type_of_file(const std::filesystem::path& path) {
  return files::parse_element_type(
      concat("without --type, the extension of ", path.string(), " gives the element type; it"),
      files::extension_of(path));
}

support::Bytes read_start_of(const std::string& path, size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw_errno(concat("cannot open ", path));
  support::Bytes bytes;
  while (file && bytes.size() < max_bytes) {
    const size_t start = bytes.size();
    bytes.resize(std::min(start + mib, max_bytes));
    file.read(reinterpret_cast<char*>(&bytes[start]),
              static_cast<std::streamsize>(bytes.size() - start));
    bytes.resize(start + static_cast<size_t>(file.gcount()));
  }
  if (file.bad()) throw_errno(concat("cannot read ", path));
  return bytes;
}

}  // namespace

support::Bytes Sample::rotated(int rank, int ranks) const {
  const size_t count = bytes.size() / element_bytes(type);
  const size_t first = count * static_cast<size_t>(rank) / static_cast<size_t>(ranks);
  support::Bytes result = bytes;
  std::ranges::rotate(result, result.begin() + static_cast<ptrdiff_t>(first * element_bytes(type)));
  return result;
}

size_t Sample::whole_elements(size_t size) const {
  return std::max<size_t>(size / element_bytes(type), 1) * element_bytes(type);
}

support::Bytes poison_for(support::Bytes expected) {
  for (u8& byte : expected) byte ^= 0xFF;
  return expected;
}

Sample load_sample(const Settings& settings, const std::string& file) {
  if (file.empty()) {
    // A prime, so that a chunk in the wrong place cannot look right.
    constexpr size_t count = 524309;
    const ElementType type = settings.type.value_or(ElementType::bf16);
    return {
        concat("generated.", name_of(type)),
        concat("generated tensor-like ", name_of(type), " values; --data FILE measures your own"),
        type, support::tensor_like(type, count, 1)};
  }
  const std::filesystem::path path = file;
  Sample sample{.name = path.filename().string(), .description = file};
  sample.bytes =
      read_start_of(file, round_up(std::max(std::ranges::max(settings.sizes), 16 * mib), kib));
  sample.type = settings.type ? *settings.type : type_of_file(path);
  if (sample.bytes.empty()) throw Error(Status::invalid_argument, file, " is empty");
  if (sample.bytes.size() % element_bytes(sample.type) != 0) {
    throw Error(Status::invalid_argument, file, " has ", sample.bytes.size(),
                " bytes, which is not a whole number of ", name_of(sample.type), " elements");
  }
  return sample;
}

}  // namespace venturi::bench
