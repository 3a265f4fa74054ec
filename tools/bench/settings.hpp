// What `venturi bench` was asked to do.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/element_type.hpp"
#include "base/memory.hpp"
#include "codec/catalog.hpp"

namespace venturi::bench {

enum class Op : u8 { codec, send, sendrecv, allreduce };
inline constexpr std::array<std::string_view, 4> op_names = {"codec", "send", "sendrecv",
                                                             "allreduce"};

struct Settings {
  Op op = Op::codec;
  std::string data_file;  ///< Empty for generated data.
  std::optional<ElementType> type;
  std::vector<size_t> sizes;
  OptionOverrides options;
  std::optional<MemorySpace> memory;  ///< By default the device, if there is one.
  ReduceOp reduction = ReduceOp::sum;
  int runs = 5;
  bool peers = true;  ///< Other libraries' codecs.
  bool stages = false;
  bool host_time = false;
  std::optional<size_t> beside_matmul;  ///< The SMs that cuBLAS is told to spare.
  std::string json_file;
};

}  // namespace venturi::bench
