// The file or folder that `--base` names.
#pragma once

#include "tools/files/base.hpp"
#include "tools/files/output_file.hpp"

namespace venturi::files {

/// It refuses to open a file that writing `output` would spoil.
Base base_on_disk(const std::string& root, const OutputFile* output = nullptr);

/// Of all its files.
std::vector<std::string> paths_in_base(const std::string& root);

}  // namespace venturi::files
