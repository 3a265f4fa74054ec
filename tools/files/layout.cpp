#include "tools/files/layout.hpp"

#include "base/error.hpp"

namespace venturi::files {

void add_array(Layout& layout, u64 begin, u64 end, ElementType type, ByteOrder order,
               u16 group_bytes) {
  // Bytes gain only that their tiles start where they do.
  const u64 least_bytes = type == ElementType::u8 && group_bytes == 1 ? 64 * kib : 2 * kib;
  const u64 last_end = layout.empty() ? 0 : layout.back().end;
  if (begin < last_end || end < begin)
    throw Error(Status::invalid_argument, "two of its arrays overlap");
  if (end - begin < least_bytes) return;
  if (begin > last_end) layout.push_back({begin, ElementType::u8});
  layout.push_back({end, type, order, group_bytes});
}

}  // namespace venturi::files
