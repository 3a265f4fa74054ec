#include "tools/files/base.hpp"

#include <algorithm>

#include "codec/cpu/delta.hpp"

namespace venturi::files {

Source& Base::file(const std::string& path) {
  if (!file_ || path != path_) {
    file_ = open_(path);
    path_ = path;
  }
  return *file_;
}

Fingerprint Base::fingerprint_of(const std::string& path) {
  Source& source = file(path);
  std::vector<u8> buffer(
      round_up(std::clamp<u64>(source.size().value_or(0), 1, 256 * kib), u64{codec::tile_bytes}));
  Fingerprint print{};
  for (size_t got = buffer.size(); got == buffer.size(); print.bytes += got) {
    got = source.read_at(print.bytes, buffer);
    print.digest += codec::cpu::digest_of({buffer.data(), got}, print.bytes / codec::tile_bytes);
  }
  return print;
}

void Base::read(u64 position, size_t bytes, std::vector<u8>& image) {
  image.resize(anchors.empty() ? 0 : bytes);
  auto next = std::ranges::upper_bound(anchors, position, {}, &Anchor::start);
  for (std::span<u8> left = image; !left.empty();) {
    const bool ends = next == anchors.end() || next->start - position >= left.size();
    const std::span<u8> part = ends ? left : left.first(next->start - position);
    size_t got = 0;
    if (next != anchors.begin()) {
      const Anchor& anchor = next[-1];
      Source& source = file(paths.at(anchor.base_file));
      if (anchor.base_start < source.size().value_or(0))
        got = source.read_at(anchor.base_start + (position - anchor.start), part);
    }
    std::ranges::fill(part.subspan(got), 0);
    left = left.subspan(part.size());
    position += part.size();
    if (!ends) ++next;
  }
}

}  // namespace venturi::files
