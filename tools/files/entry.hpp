// What a packed folder says of each file and folder in it.
#pragma once

#include <sys/stat.h>

#include <string>

#include "base/portable.hpp"

namespace venturi::files {

struct Entry {
  u32 mode;          ///< S_IFREG or S_IFDIR, and permissions.
  std::string path;  ///< From the packed folder, whose own is empty.

  [[nodiscard]] bool is_folder() const { return S_ISDIR(mode); }
  bool operator==(const Entry&) const = default;
};

/// Keeps the listing of a folder within its limits, which are the same for packing and unpacking.
class EntryCount {
 public:
  static constexpr size_t most_path_bytes = 4095;

  /// Throws an error that starts with `owner`.
  void add(const Entry& entry, const std::string& owner);

 private:
  u64 entries_ = 0;
  u64 path_bytes_ = 0;
};

/// Whether a path stays below the folder that it starts from, given that there are no links.
bool stays_inside(std::string_view path);

/// For a message: a terminal would obey the control characters in a name.
std::string printable(std::string path);

}  // namespace venturi::files
