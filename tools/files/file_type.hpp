// What a file holds, by its extension or by the user's word.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/element_type.hpp"

namespace venturi::files {

struct FileType {
  enum class Format : u8 { raw, npy, safetensors, zip, gguf };

  Format format = Format::raw;
  ElementType element = ElementType::u8;  ///< Of a raw array.
  bool yields_to_content = false;         ///< It is only what the file's name suggests.
};

/// Takes our names and NumPy's and PyTorch's, in any letter case, such as bf16 and bfloat16.
std::optional<ElementType> element_type_named(std::string_view name);

/// Throws an error that starts with `what`, and lists the types.
ElementType parse_element_type(std::string_view what, std::string_view name);

/// Without its dot.
std::string extension_of(const std::string& path);

/// By `--type` unless that is empty, and then by the extension. An unknown extension means bytes.
FileType file_type_of(const std::string& path, const std::string& type_flag);

/// What `--type` takes.
std::string list_file_types();

}  // namespace venturi::files
