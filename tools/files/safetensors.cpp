#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "tools/files/file_type.hpp"
#include "tools/files/layout.hpp"

namespace venturi::files {
namespace {

using nlohmann::json;

struct Tensor {
  u64 name;
  u64 begin;
  u64 end;
  ElementType type;
};

/// The JSON library would cast any number, which for a float out of range is undefined.
u64 offset_of(const json& number) {
  if (number.is_number_unsigned()) return number;
  throw Error(Status::invalid_argument, "a tensor's offsets are not unsigned integers of 64 bits");
}

Tensor tensor_of(u64 name, const json& entry) {
  constexpr u64 largest_file = u64{1} << 62;
  const json& offsets = entry.at("data_offsets");
  const Tensor tensor{
      name, offset_of(offsets.at(0)), offset_of(offsets.at(1)),
      element_type_named(entry.at("dtype").get<std::string>()).value_or(ElementType::u8)};
  if (tensor.begin <= tensor.end && tensor.end < largest_file) return tensor;
  throw Error(Status::invalid_argument, "a tensor's offsets are out of order or of range");
}

/// Keeps no more of the JSON than one tensor's entry at a time.
std::vector<Tensor> tensors_in(std::span<const u8> header) {
  constexpr int deepest = 8;
  constexpr size_t most_values_in_entry = 4096;
  std::vector<Tensor> tensors;
  size_t values = 0;
  u64 name = 0;
  bool in_metadata = false;
  const auto visit = [&](int depth, json::parse_event_t event, json& parsed) {
    if (depth == 0 && event != json::parse_event_t::object_start &&
        event != json::parse_event_t::object_end) {
      throw Error(Status::invalid_argument, "its header is not a JSON object");
    }
    if (depth == 1 && event == json::parse_event_t::key) {
      values = 0;
      name = hash_of_name(parsed.get_ref<const std::string&>());
      in_metadata = parsed == "__metadata__";
      return !in_metadata;
    }
    if (depth == 1 && !in_metadata &&
        (event == json::parse_event_t::value || event == json::parse_event_t::array_start)) {
      throw Error(Status::invalid_argument, "an entry of its header is no tensor");
    }
    if (depth > deepest || (!in_metadata && ++values > most_values_in_entry)) {
      throw Error(Status::invalid_argument, "an entry of its header is too large");
    }
    if (depth != 1 || event != json::parse_event_t::object_end) return true;
    tensors.push_back(tensor_of(name, parsed));
    return false;
  };
  try {
    const json unused = json::parse(header.begin(), header.end(), visit);
  } catch (const json::exception& error) {
    throw Error(Status::invalid_argument,
                "its header is corrupt: ", std::string_view(error.what()).substr(0, 120));
  }
  return tensors;
}

}  // namespace

Layout safetensors_layout(FileView& file, NamedArrays& arrays) {
  const auto length = load<u64>(file.at(0, sizeof(u64)).data());
  std::vector<Tensor> tensors = tensors_in(file.at(sizeof(u64), length));
  const u64 data = sizeof(u64) + length;
  std::erase_if(tensors, [](const Tensor& tensor) { return tensor.begin == tensor.end; });
  std::ranges::sort(tensors, {}, &Tensor::begin);
  Layout layout = {{data, ElementType::u8}};
  for (const Tensor& tensor : tensors) {
    if (data + tensor.begin < layout.back().end)
      throw Error(Status::invalid_argument, "two of its tensors overlap");
    if (data + tensor.begin > layout.back().end)
      layout.push_back({data + tensor.begin, ElementType::u8});
    // Neighbours of one type share blocks, which small tensors would not fill.
    if (layout.size() > 1 && layout.back().type == tensor.type) layout.pop_back();
    layout.push_back({data + tensor.end, tensor.type});
    arrays.push_back({tensor.name, data + tensor.begin});
  }
  return layout;
}

}  // namespace venturi::files
