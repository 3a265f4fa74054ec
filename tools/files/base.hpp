// What a packed file is coded against: one or more files, and which of their bytes go with which.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "tools/files/streams.hpp"

namespace venturi::files {

/// From `start` up to the next anchor, a file's bytes go with those from `base_start` on.
struct Anchor {
  u64 start;
  u64 base_start;
  u64 base_file;
};

struct Fingerprint {
  u64 bytes;
  u64 digest;
};

class Base {
 public:
  /// Takes a path in the base's folder, or the empty one for a base that is a file.
  using Open = std::function<std::unique_ptr<Source>(const std::string& path)>;

  explicit Base(Open open) : open_(std::move(open)) {}

  /// The files that are in use. Anchors count them from 0.
  std::vector<std::string> paths;
  /// Those of the file at hand, by rising start.
  std::vector<Anchor> anchors;

  /// It stays open until another is asked for.
  Source& file(const std::string& path);

  /// Reads the whole file.
  Fingerprint fingerprint_of(const std::string& path);

  /// Gives what goes with so many bytes at `position`, and zeros where nothing does. Without
  /// anchors it leaves `image` empty.
  void read(u64 position, size_t bytes, std::vector<u8>& image);

 private:
  Open open_;
  std::unique_ptr<Source> file_;
  std::string path_;  ///< Of `file_`.
};

}  // namespace venturi::files
