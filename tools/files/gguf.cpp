// GGUF of versions 2 and 3: a header, metadata, a list of tensors, and then their data.
#include <array>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "tools/files/layout.hpp"

namespace venturi::files {
namespace {

/// Quantised blocks are bytes.
ElementType element_type_of(u32 tensor_type) {
  using enum ElementType;
  switch (tensor_type) {
    case 0: return f32;
    case 1: return f16;
    case 24: return i8;
    case 25: return i16;
    case 26: return i32;
    case 27: return i64;
    case 28: return f64;
    case 30: return bf16;
    default: return u8;
  }
}

/// ggml's sizes of its quantised blocks, by type. A wrong one would cost only ratio.
u16 group_bytes_of(u32 tensor_type) {
  constexpr std::array<u16, 42> sizes = {
      1,   1,  18,  20, 1, 1, 22, 24, 34, 36, 84, 110, 144, 176, 210, 292, 66, 74, 98, 50, 18,
      110, 82, 136, 1,  1, 1, 1,  1,  56, 1,  1,  1,   1,   54,  66,  1,   1,  1,  17, 36, 18};
  return tensor_type < sizes.size() ? sizes.at(tensor_type) : 1;
}

class HeaderReader {
 public:
  explicit HeaderReader(FileView& file) : file_(file) {}

  [[nodiscard]] u64 position() const { return position_; }

  template <class Number>
  Number number() {
    return load<Number>(file_.at(skip(1, sizeof(Number)), sizeof(Number)).data());
  }

  /// It stays valid until the next call.
  std::string_view string() {
    const auto length = number<u64>();
    return as_text(file_.at(skip(length, 1), length));
  }

  void skip_values(u32 type, u64 count, int depth = 0) {
    constexpr u32 text = 8;
    constexpr u32 array = 9;
    constexpr int deepest = 8;
    constexpr std::array<u8, 13> sizes = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (type >= sizes.size() || depth > deepest)
      throw Error(Status::invalid_argument, "its metadata has a value of no known type");
    if (type != text && type != array) return void(skip(count, sizes.at(type)));
    for (; count > 0; --count) {
      if (type == text) {
        skip(number<u64>(), 1);
      } else {
        const auto inner = number<u32>();
        skip_values(inner, number<u64>(), depth + 1);
      }
    }
  }

  /// Returns where they start.
  u64 skip(u64 count, u64 bytes_each) {
    if (count > (FileView::max_header_bytes - position_) / bytes_each)
      throw Error(Status::invalid_argument, "its header is longer than the limit of ",
                  FileView::max_header_bytes, " bytes");
    return std::exchange(position_, position_ + count * bytes_each);
  }

 private:
  FileView& file_;
  u64 position_ = 0;
};

/// Returns the alignment of the tensors.
u64 read_metadata(HeaderReader& header, u64 entries) {
  constexpr u32 type_of_u32 = 4;
  u64 alignment = 32;
  for (; entries > 0; --entries) {
    const bool is_alignment = header.string() == "general.alignment";
    const auto type = header.number<u32>();
    if (is_alignment && type == type_of_u32) {
      alignment = header.number<u32>();
    } else {
      header.skip_values(type, 1);
    }
  }
  if (alignment == 0) throw Error(Status::invalid_argument, "its alignment is 0");
  return alignment;
}

}  // namespace

// A tensor is taken to reach to the next, so its type need not be known.
Layout gguf_layout(FileView& file, NamedArrays& arrays) {
  HeaderReader header(file);
  header.skip(4, 1);
  if (const auto version = header.number<u32>(); version != 2 && version != 3)
    throw Error(Status::invalid_argument, "its format version, ", version, ", is unknown");
  const auto count = header.number<u64>();
  if (count > most_arrays)
    throw Error(Status::invalid_argument, "it lists ", count, " tensors, and the limit is ",
                most_arrays);
  const u64 alignment = read_metadata(header, header.number<u64>());
  struct Tensor {
    u64 name;
    u32 type;
  };
  std::map<u64, Tensor> by_offset;
  for (u64 i = 0; i < count; ++i) {
    const u64 name = hash_of_name(header.string());
    header.skip(header.number<u32>(), sizeof(u64));
    const auto type = header.number<u32>();
    const auto offset = header.number<u64>();
    if (offset >> 62 != 0)
      throw Error(Status::invalid_argument, "a tensor's offset is out of range");
    by_offset[offset] = {name, type};
  }
  const u64 data = round_up(header.position(), alignment);
  Layout layout;
  for (auto next = by_offset.begin(); next != by_offset.end();) {
    const auto [offset, tensor] = *next++;
    arrays.push_back({tensor.name, data + offset});
    add_array(layout, data + offset,
              next == by_offset.end() ? Segment::endless : data + next->first,
              element_type_of(tensor.type), ByteOrder::little, group_bytes_of(tensor.type));
  }
  return layout;
}

}  // namespace venturi::files
