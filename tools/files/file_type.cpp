#include "tools/files/file_type.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/parse.hpp"

namespace venturi::files {

std::optional<ElementType> element_type_named(std::string_view name) {
  using enum ElementType;
  static const std::map<std::string, ElementType> aliases = {
      {"bytes", u8},           {"int8", i8},          {"uint8", u8},     {"int16", i16},
      {"uint16", u16},         {"int32", i32},        {"uint32", u32},   {"int64", i64},
      {"uint64", u64},         {"float16", f16},      {"fp16", f16},     {"half", f16},
      {"float32", f32},        {"fp32", f32},         {"float64", f64},  {"fp64", f64},
      {"double", f64},         {"bfloat16", bf16},    {"f8_e4m3", e4m3}, {"f8_e5m2", e5m2},
      {"float8_e4m3fn", e4m3}, {"float8_e5m2", e5m2}, {"c64", f32}};
  const std::string clean = normalised(name);
  const auto ours = std::ranges::find(element_type_names, clean);
  if (ours != element_type_names.end())
    return static_cast<ElementType>(ours - element_type_names.begin());
  const auto alias = aliases.find(clean);
  return alias == aliases.end() ? std::nullopt : std::optional(alias->second);
}

ElementType parse_element_type(std::string_view what, std::string_view name) {
  if (const auto type = element_type_named(name)) return *type;
  throw Error(Status::invalid_argument, what, " is '", name,
              "', but must be one of: ", listed(element_type_names));
}

std::string extension_of(const std::string& path) {
  const std::string dotted = std::filesystem::path(path).extension().string();
  return dotted.empty() ? "" : dotted.substr(1);
}

FileType file_type_of(const std::string& path, const std::string& type_flag) {
  const std::string name = normalised(type_flag.empty() ? extension_of(path) : type_flag);
  if (name == "npy") return {FileType::Format::npy};
  if (name == "safetensors") return {FileType::Format::safetensors};
  if (const auto element = element_type_named(name)) return {.element = *element};
  if (type_flag.empty()) return {};
  throw Error(Status::invalid_argument, "--type is '", type_flag,
              "', but must be one of: ", list_file_types());
}

std::string list_file_types() { return listed(element_type_names) + ", npy, safetensors"; }

}  // namespace venturi::files
