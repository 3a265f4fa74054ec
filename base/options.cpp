#include "base/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/parse.hpp"

namespace venturi {
namespace {

constexpr std::array<std::string_view, 2> memory_names = {"auto", "host"};
constexpr std::array<std::string_view, 2> history_memory_names = {"device", "host"};
constexpr std::array<std::string_view, 3> log_names = {"off", "warn", "info"};

/// An option as it was given.
struct Setting {
  std::string what;
  std::string text;
  std::span<const std::string_view> codec_names;
};

struct Option {
  const char* variable;
  const char* config_field;
  std::optional<std::string> OptionOverrides::* override;
  void (*assign)(Options& options, const Setting& setting);
};

template <auto Member, const auto& Names>
void assign_choice(Options& options, const Setting& setting) {
  using Value = std::remove_reference_t<decltype(options.*Member)>;
  options.*Member = static_cast<Value>(parse_choice(setting.what, setting.text, Names));
}

template <auto Member, auto Parse>
void assign_parsed(Options& options, const Setting& setting) {
  options.*Member = Parse(setting.what, setting.text);
}

void assign_codec(Options& options, const Setting& setting) {
  options.codec = static_cast<Codec>(parse_choice(setting.what, setting.text, setting.codec_names));
}

void assign_ucx_threads(Options& options, const Setting& setting) {
  constexpr std::array<std::string_view, most_ucx_threads + 1> counts = {"auto", "1", "2", "3",
                                                                         "4"};
  options.ucx_threads = parse_choice(setting.what, setting.text, counts);
}

void assign_verdict(Options& options, const Setting& setting) {
  if (normalised(setting.text) != "auto")
    options.verdict = parse_verdict(setting.what, setting.text);
}

constexpr std::array<Option, 21> all_options = {{
    {"VENTURI_LINK", "link", &OptionOverrides::link, assign_choice<&Options::link, link_names>},
    {"VENTURI_CODEC", "codec", &OptionOverrides::codec, assign_codec},
    {"VENTURI_MEMORY", "memory", &OptionOverrides::memory,
     assign_choice<&Options::memory, memory_names>},
    {"VENTURI_TIMEOUT", "timeoutSeconds", &OptionOverrides::timeout,
     assign_parsed<&Options::timeout_seconds, parse_seconds>},
    {"VENTURI_CHUNK_BYTES", "chunkBytes", &OptionOverrides::chunk_bytes,
     assign_parsed<&Options::chunk_bytes, parse_bytes>},
    {"VENTURI_STAGING_BYTES", "stagingBytes", &OptionOverrides::staging_bytes,
     assign_parsed<&Options::staging_bytes, parse_bytes>},
    {"VENTURI_MAX_SMS", "maxSms", &OptionOverrides::max_sms,
     assign_parsed<&Options::max_sms, parse_count>},
    {"VENTURI_LINK_GBPS", "linkGbps", &OptionOverrides::link_gbps,
     assign_parsed<&Options::link_gbps, parse_gbps>},
    {"VENTURI_DETERMINISTIC", "deterministic", &OptionOverrides::deterministic,
     assign_parsed<&Options::deterministic, parse_switch>},
    {"VENTURI_VERIFY", "verify", &OptionOverrides::verify,
     assign_parsed<&Options::verify, parse_switch>},
    {"VENTURI_HISTORY_BYTES", "historyBytes", &OptionOverrides::history_bytes,
     assign_parsed<&Options::history_bytes, parse_bytes>},
    {"VENTURI_HISTORY_MEMORY", "historyMemory", &OptionOverrides::history_memory,
     assign_choice<&Options::history_memory, history_memory_names>},
    {"VENTURI_VERDICT", nullptr, nullptr, assign_verdict},
    {"VENTURI_RAW_BELOW", nullptr, nullptr, assign_parsed<&Options::raw_below_bytes, parse_bytes>},
    {"VENTURI_UCX_THREADS", nullptr, nullptr, assign_ucx_threads},
    {"VENTURI_OBSERVE", nullptr, nullptr, assign_parsed<&Options::observe, parse_switch>},
    {"VENTURI_UCX_LIBRARY", nullptr, nullptr, [](Options&, const Setting&) {}},
    {"VENTURI_HOSTID", nullptr, nullptr, [](Options&, const Setting&) {}},
    {"VENTURI_NCCL_LIBRARY", nullptr, nullptr, [](Options&, const Setting&) {}},
    {"VENTURI_RUN_TALLY", nullptr, nullptr, [](Options&, const Setting&) {}},
    {"VENTURI_LOG", nullptr, nullptr, assign_choice<&Options::log, log_names>},
}};

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Options resolve_options(const OptionOverrides& overrides,
                        std::span<const std::string_view> codec_names, const Options& defaults) {
  Options options = defaults;
  for (const Option& option : all_options) {
    const auto given = option.override == nullptr ? std::nullopt : overrides.*option.override;
    if (given) {
      option.assign(options, {concat("the config's ", option.config_field), *given, codec_names});
    } else if (const std::string text = variable(option.variable); !text.empty()) {
      option.assign(options, {option.variable, text, codec_names});
    }
  }
  return options;
}

void warn_of_unknown_variables(LogLevel threshold) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::string_view name = assignment.substr(0, assignment.find('='));
    const auto matches = [&](const Option& option) { return name == option.variable; };
    if (normalised(name).starts_with("venturi_") && std::ranges::none_of(all_options, matches)) {
      std::string known;
      for (const Option& option : all_options) known += concat(' ', option.variable);
      log_line(threshold, LogLevel::warn, concat(name, " is ignored. The options are:", known));
    }
  }
}

}  // namespace venturi
