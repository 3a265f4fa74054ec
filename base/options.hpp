// A communicator's options.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/links.hpp"
#include "base/log.hpp"
#include "base/verdict.hpp"

namespace venturi {

/// The further values name one scheme each. codec/catalog.hpp has all the names.
enum class Codec : u8 { automatic, none };

/// `host` promises that every buffer is host memory, so that CUDA is never started.
enum class MemoryUse : u8 { automatic, host };

enum class HistoryPlace : u8 { device, host };

inline constexpr size_t most_ucx_threads = 4;

/// Where a communicator that serves a program written for NCCL departs from our own API.
struct Policies {
  /// The program's NCCL takes what is handed over, and decides which paths there are.
  bool uses_programs_nccl = false;
  /// Calls are taken as NCCL takes them: matched by their bytes, with any buffers, and with no
  /// comparison of their roots.
  bool accepts_like_nccl = false;
  bool buffers_like_nccl = false;  ///< As many sends complete before their receives.
  bool holds_stream = false;       ///< After a failure, a kernel ends only at an abort.
};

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
  size_t history_bytes = 0;        ///< For the whole process.
  HistoryPlace history_memory = HistoryPlace::device;
  bool counts_repeats = false;  ///< Even without history, to tell whether that would pay.
  bool deterministic = false;
  bool verify = false;
  bool observe = false;  ///< For the drop-ins.
  Policies policies;
};

/// What a program set itself. Whatever is absent comes from the environment or the default.
struct OptionOverrides {
  std::optional<std::string> link, codec, memory, timeout, chunk_bytes, staging_bytes, max_sms,
      link_gbps, deterministic, verify, history_bytes, history_memory;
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
