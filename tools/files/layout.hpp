// Where a .npy or .safetensors file has elements of which type.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/element_type.hpp"

namespace venturi::files {

/// It starts where the one before ends. What follows the last one is bytes.
struct Segment {
  static constexpr u64 endless = ~u64{0};

  u64 end;
  ElementType type;

  bool operator==(const Segment&) const = default;
};

using Layout = std::vector<Segment>;

/// Returns the file's first so many bytes, which stay valid until the next call. Throws if there
/// are fewer, or if they are too many to keep.
using ReadStart = std::function<std::span<const u8>(u64 bytes)>;

// Both throw an error that names what is wrong with the header.
Layout npy_layout(const ReadStart& read_start);
Layout safetensors_layout(const ReadStart& read_start);

}  // namespace venturi::files
