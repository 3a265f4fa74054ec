// What `venturi bench` was asked to do with one operation.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "base/element_type.hpp"
#include "base/memory.hpp"
#include "codec/catalog.hpp"
#include "tools/support/call.hpp"

namespace venturi::bench {

struct Settings {
  std::optional<support::Pattern> pattern;  ///< Without one, the codec alone.
  std::string type;                         ///< As typed: that of the elements, or of the files.
  std::vector<size_t> sizes;
  OptionOverrides options;
  std::optional<MemorySpace> memory;  ///< By default the device, if there is one.
  ReduceOp reduction = ReduceOp::sum;
  int root = 0;
  int parts = 1;  ///< The communicators that the ranks are split into.
  bool in_place = false;
  bool has_stale_bases = false;  ///< No two ranks have the same.
  int runs = 5;
  double enough_seconds = HUGE_VAL;  ///< For the timed runs of one size and contender.
  bool peers = true;                 ///< Other libraries' codecs.
  bool stages = false;
  bool host_time = false;
  std::optional<size_t> beside_matmul;  ///< The SMs that cuBLAS is told to spare.
  std::string json_file;
  std::string trace_file;

  [[nodiscard]] std::string_view op_name() const { return pattern ? name_of(*pattern) : "codec"; }
};

}  // namespace venturi::bench
