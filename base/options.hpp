// A communicator's options.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/log.hpp"
#include "base/verdict.hpp"

namespace venturi {

enum class LinkKind : u8 { automatic, nccl, mpi, p2p, shm, ucx };
inline constexpr std::array<std::string_view, 6> link_names = {"auto", "nccl", "mpi",
                                                               "p2p",  "shm",  "ucx"};

/// The further values name one scheme each. codec/catalog.hpp has all the names.
enum class Codec : u8 { automatic, none };

/// `host` promises that every buffer is host memory, so that CUDA is never started.
enum class MemoryUse : u8 { automatic, host };

inline std::string_view name_of(LinkKind link) { return link_names.at(static_cast<size_t>(link)); }

inline constexpr size_t most_ucx_threads = 4;

struct Options {
  LinkKind link = LinkKind::automatic;
  Codec codec = Codec::automatic;
  MemoryUse memory = MemoryUse::automatic;
  LogLevel log = LogLevel::warn;
  double timeout_seconds = 600;  ///< 0 waits for ever.
  size_t chunk_bytes = 0;        ///< An upper bound; 0 takes the link's own.
  size_t staging_bytes = 128 * mib;
  size_t max_sms = 0;    ///< 0 takes what the links need.
  double link_gbps = 0;  ///< Gbit/s. 0 takes what the system reports, or presumes a rate.
  /// Less than this for one peer is left raw under `auto`. By default the link's rate decides.
  std::optional<size_t> raw_below_bytes;
  size_t ucx_threads = 0;          ///< For each direction. 0 takes what the network needs.
  std::optional<Verdict> verdict;  ///< It stands in for a trial's.
  bool deterministic = false;
  bool verify = false;
  /// The communicator stands beside one of the program's, which takes what is handed over.
  bool drop_in = false;
};

/// What a program set itself. Whatever is absent comes from the environment or the default.
struct OptionOverrides {
  std::optional<std::string> link, codec, memory, timeout, chunk_bytes, staging_bytes, max_sms,
      link_gbps, deterministic, verify;
};

/// Throws an invalid-argument error that names the option and lists the good values.
Options resolve_options(const OptionOverrides& overrides,
                        std::span<const std::string_view> codec_names,
                        const Options& defaults = {});

/// Warns of each VENTURI_* variable that is not an option.
void warn_of_unknown_variables(LogLevel threshold);

/// One of the environment's. Empty if it is not set.
std::string variable(const char* name);

}  // namespace venturi
