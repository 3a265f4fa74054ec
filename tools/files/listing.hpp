// All that is in a folder.
#pragma once

#include <vector>

#include "tools/files/entry.hpp"

namespace venturi::files {

struct Listed {
  Entry entry;
  u64 bytes;  ///< 0 for a folder.
  dev_t device;
  ino_t inode;
};

/// Not for "-", which is a stream.
bool is_folder(const std::string& path);

/// Each folder is followed by what it holds, in the order of the names' bytes. A symbolic link is
/// listed as what it leads to. Throws for whatever is no file or folder, or cannot be listed.
std::vector<Listed> list_folder(const std::string& path);

}  // namespace venturi::files
