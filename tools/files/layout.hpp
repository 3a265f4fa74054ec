// Where a file that holds arrays has elements of which type.
#pragma once

#include <vector>

#include "base/element_type.hpp"
#include "tools/files/file_view.hpp"

namespace venturi::files {

/// Without a header, it is also unknown where the elements start.
enum class ByteOrder : u8 { little, big, unknown };

/// It starts where the one before ends. What follows the last one is bytes.
struct Segment {
  static constexpr u64 endless = ~u64{0};

  u64 end;
  ElementType type;
  ByteOrder order = ByteOrder::little;
  u16 group_bytes = 1;  ///< Of quantised weights that share a scale, with that.

  bool operator==(const Segment&) const = default;
};

using Layout = std::vector<Segment>;

/// For a file that may list very many arrays.
inline constexpr u64 most_arrays = u64{1} << 20;

/// Adds an array that follows the layout's others, unless it is too short to be worth a block.
void add_array(Layout& layout, u64 begin, u64 end, ElementType type,
               ByteOrder order = ByteOrder::little, u16 group_bytes = 1);

/// What pairs an array with its earlier version.
struct NamedArray {
  u64 name;  ///< A hash.
  u64 begin;
};

using NamedArrays = std::vector<NamedArray>;

inline u64 hash_of_name(std::string_view name) { return std::hash<std::string_view>()(name); }

// Each also lists the `arrays`, in the order of their places, and throws an error that names what
// is wrong with the file.
Layout npy_layout(FileView& file, NamedArrays& arrays);
Layout safetensors_layout(FileView& file, NamedArrays& arrays);
Layout gguf_layout(FileView& file, NamedArrays& arrays);
/// Of NumPy's .npz, PyTorch's checkpoints and any other.
Layout zip_layout(FileView& file, NamedArrays& arrays);

/// One array as NumPy saves it.
struct NpyRecord {
  u64 begin;                 ///< Of its elements.
  std::optional<u64> bytes;  ///< Unknown for records and objects.
  ElementType type;
  ByteOrder order;
};

inline constexpr std::string_view npy_magic = "\x93NUMPY";

NpyRecord read_npy_record(FileView& file, u64 offset);

}  // namespace venturi::files
