#include "base/verdict.hpp"

#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/parse.hpp"

namespace venturi {
namespace {

u64 parse_threshold(std::string_view what, std::string_view text) {
  if (normalised(text) == "never") return Verdict::never;
  try {
    return parse_bytes(what, text);
  } catch (const Error&) {
    throw Error(Status::invalid_argument, what, " has '", text, "', but must be auto, never, ",
                "a size such as 1M, or a list such as all=1M,send=64K,reduce=never");
  }
}

std::string threshold_to_text(u64 bytes) {
  return bytes == Verdict::never ? "never" : size_to_text(bytes);
}

}  // namespace

Verdict parse_verdict(std::string_view what, std::string_view text) {
  if (text.find('=') == std::string_view::npos) return Verdict::from(parse_threshold(what, text));
  std::vector<std::string_view> names(Verdict::kind_names.begin(), Verdict::kind_names.end());
  names.emplace_back("all");
  std::vector<std::optional<u64>> given(names.size());
  std::istringstream entries{std::string(text)};
  for (std::string entry; std::getline(entries, entry, ',');) {
    if (normalised(entry).empty()) continue;
    const size_t equals = entry.find('=');
    const size_t kind = parse_choice(concat("a kind in ", what), entry.substr(0, equals), names);
    if (equals == std::string::npos || given[kind]) {
      throw Error(Status::invalid_argument, what, " must give ", names[kind], " one size");
    }
    given[kind] = parse_threshold(what, entry.substr(equals + 1));
  }
  Verdict verdict;
  for (size_t kind = 0; kind < verdict.from_bytes.size(); ++kind)
    verdict.from_bytes.at(kind) = given[kind].value_or(given.back().value_or(Verdict::never));
  return verdict;
}

std::string to_text(const Verdict& verdict) {
  const auto& sizes = verdict.from_bytes;
  const u64 usual =
      std::ranges::max(sizes, {}, [&](u64 bytes) { return std::ranges::count(sizes, bytes); });
  std::string others;
  for (size_t kind = 0; kind < sizes.size(); ++kind) {
    if (sizes.at(kind) != usual)
      others += concat(',', Verdict::kind_names.at(kind), '=', threshold_to_text(sizes.at(kind)));
  }
  return concat(others.empty() ? "" : "all=", threshold_to_text(usual), others);
}

std::string size_to_text(u64 bytes) {
  if (bytes == 0 || bytes % kib != 0) return concat(bytes);
  return bytes % mib == 0 ? concat(bytes / mib, 'M') : concat(bytes / kib, 'K');
}

}  // namespace venturi
