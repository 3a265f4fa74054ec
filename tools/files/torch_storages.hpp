// The element types in a checkpoint of PyTorch's. Its pickle is only read as a list of opcodes:
// nothing is unpickled, built or run.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/element_type.hpp"

namespace venturi::files {

/// By each storage's key, which names its entry in the zip file. It has what comes before the first
/// opcode that it cannot read.
std::map<std::string, ElementType, std::less<>> torch_storage_types(std::string_view pickle);

}  // namespace venturi::files
