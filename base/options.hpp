// A communicator's options, and the only place that reads the environment.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/log.hpp"
#include "base/portable.hpp"

namespace venturi {

enum class LinkKind : u8 { automatic, nccl, mpi };
inline constexpr std::array<std::string_view, 3> link_names = {"auto", "nccl", "mpi"};

enum class Codec : u8 { automatic, floats, none };
inline constexpr std::array<std::string_view, 3> codec_names = {"auto", "float", "none"};

/// `host` promises that every buffer is host memory, so that CUDA is never started.
enum class MemoryUse : u8 { automatic, host };

inline std::string_view name_of(LinkKind link) { return link_names.at(static_cast<size_t>(link)); }
inline std::string_view name_of(Codec codec) { return codec_names.at(static_cast<size_t>(codec)); }

struct Options {
  LinkKind link = LinkKind::automatic;
  Codec codec = Codec::automatic;
  MemoryUse memory = MemoryUse::automatic;
  LogLevel log = LogLevel::warn;
  double timeout_seconds = 600;  ///< 0 waits for ever.
  size_t chunk_bytes = 0;        ///< An upper bound; 0 takes the link's own.
  size_t staging_bytes = 128 * mib;
};

/// What a program set itself. Whatever is absent comes from the environment or the default.
struct OptionOverrides {
  std::optional<std::string> link, codec, memory, timeout, chunk_bytes, staging_bytes;
};

/// Throws an invalid-argument error that names the option and lists the good values.
Options resolve_options(const OptionOverrides& overrides);

/// Warns of each VENTURI_* variable that is not an option.
void warn_of_unknown_variables(LogLevel threshold);

/// What the variables of CUDA's and NCCL's users say about this process.
struct Surroundings {
  std::string socket_interfaces;  ///< NCCL_SOCKET_IFNAME
  std::string nccl_host_id;       ///< NCCL_HOSTID
};

Surroundings read_surroundings();

}  // namespace venturi
