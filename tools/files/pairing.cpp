#include "tools/files/pairing.hpp"

#include "tools/files/packed_format.hpp"
#include "tools/files/piece_reader.hpp"

namespace venturi::files {
namespace {

/// The file, its folder, and everywhere.
std::array<u64, 3> scopes_of(const std::string& path) {
  const std::hash<std::string> hash;
  return {hash(path), hash('/' + path.substr(0, path.rfind('/') + 1)), hash("")};
}

}  // namespace

Pairing::Pairing(Base& base, const std::vector<std::string>& paths) : base_(base) {
  for (const std::string& path : paths) {
    const auto file = files_.try_emplace(path).first;
    const PieceReader pieces(base.file(path), {.yields_to_content = true}, max_block_bytes);
    for (const u64 scope : scopes_of(path)) {
      for (const NamedArray& array : pieces.arrays())
        arrays_.try_emplace(scope + array.name, Place{file, array.begin});
    }
  }
}

void Pairing::pair(const std::string& path, const NamedArrays& arrays) {
  base_.anchors.clear();
  if (const auto file = files_.find(path); file != files_.end()) add_anchor(0, {file, 0});
  const std::array scopes = scopes_of(path);
  for (const NamedArray& array : arrays) {
    auto found = arrays_.end();
    for (const u64 scope : scopes) {
      if (found == arrays_.end()) found = arrays_.find(scope + array.name);
    }
    if (found != arrays_.end()) add_anchor(array.begin, found->second);
  }
}

void Pairing::add_anchor(u64 start, Place place) {
  std::vector<Anchor>& anchors = base_.anchors;
  if (anchors.size() == max_block_bytes / sizeof(Anchor)) return;
  std::optional<u64>& number = place.file->second;
  if (!number) {
    number = base_.paths.size();
    base_.paths.push_back(place.file->first);
  }
  const auto covers = [&](const Anchor& last) {
    return last.start >= start ||
           (last.base_file == *number && last.base_start + (start - last.start) == place.begin);
  };
  if (anchors.empty() || !covers(anchors.back())) anchors.push_back({start, place.begin, *number});
}

}  // namespace venturi::files
