// What a packed file has in place of a frame, where that is shorter. The block is taken as
// *records* of one size, such as numbers or quantised groups, and each *field* of those gets a code
// of its own. With no tiles to pay for, that comes to the fields' entropy, but only a CPU does it.
// docs/format.md specifies it.
#pragma once

#include <span>
#include <vector>

#include "base/element_type.hpp"

namespace venturi::files {

class FieldCoder {
 public:
  static constexpr size_t most_record_bytes = 512;

  /// Records are elements of `type`, or for bytes `record_bytes` long. The result is empty unless
  /// it is shorter than `limit`, and stays valid until the next call.
  std::span<const u8> encode(std::span<const u8> block, ElementType type, size_t record_bytes,
                             size_t limit);

  /// Returns whether `code` is that of so long a block.
  [[nodiscard]] bool decode(std::span<const u8> code, std::span<u8> block);

  /// Tells one from a frame.
  static bool is_field_code(std::span<const u8> code);

 private:
  std::vector<u8> fields_;  ///< Of some records, one after the other.
  std::vector<u8> code_;
};

}  // namespace venturi::files
