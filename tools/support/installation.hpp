// Where the command's other parts are.
#pragma once

#include <filesystem>

namespace venturi::support {

inline std::filesystem::path library_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib";
}

}  // namespace venturi::support
