// The commands' --memory flag.
#pragma once

#include <array>
#include <optional>

#include "base/device.hpp"
#include "base/error.hpp"
#include "base/parse.hpp"

namespace venturi::support {

/// Nothing for an empty text.
inline std::optional<MemorySpace> parse_memory_flag(const std::string& text) {
  constexpr std::array<std::string_view, 2> names = {"host", "device"};
  if (text.empty()) return std::nullopt;
  return parse_choice("--memory", text, names) == 0 ? MemorySpace::host : MemorySpace::device;
}

/// By default the device, if there is one. Throws if it is asked for and there is none.
inline MemorySpace available_space(std::optional<MemorySpace> asked) {
  if (asked == MemorySpace::host) return MemorySpace::host;
  const DeviceSearch gpus = find_devices();
  if (gpus.count > 0) return MemorySpace::device;
  if (asked) throw Error(Status::invalid_usage, "--memory device: ", gpus.why_none);
  return MemorySpace::host;
}

}  // namespace venturi::support
