#include "base/parse.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.hpp"

namespace venturi {
namespace {

struct Quantity {
  double value;
  std::string unit;
};

std::optional<Quantity> parse_quantity(std::string_view text) {
  const std::string clean = normalised(text);
  double value = 0;
  const auto [rest, failure] = std::from_chars(clean.data(), clean.data() + clean.size(), value);
  if (failure != std::errc{} || !std::isfinite(value) || value < 0) return std::nullopt;
  return Quantity{value, normalised(rest)};
}

std::optional<double> bytes_per(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib") return std::nullopt;
  return std::ldexp(1, 10 * static_cast<int>(power + 1));
}

}  // namespace

std::string normalised(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  std::string clean(text.substr(first, text.find_last_not_of(space) + 1 - first));
  std::ranges::transform(clean, clean.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return clean;
}

std::string listed(std::span<const std::string_view> choices) {
  std::string list;
  for (const std::string_view choice : choices) list += concat(list.empty() ? "" : ", ", choice);
  return list;
}

size_t parse_choice(std::string_view what, std::string_view text,
                    std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, normalised(text));
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  throw Error(Status::invalid_argument, what, " is '", text,
              "', but must be one of: ", listed(choices));
}

bool parse_switch(std::string_view what, std::string_view text) {
  constexpr std::array<std::string_view, 8> spellings = {"0",     "1",    "off", "on",
                                                         "false", "true", "no",  "yes"};
  return parse_choice(what, text, spellings) % 2 == 1;
}

size_t parse_bytes(std::string_view what, std::string_view text) {
  constexpr double largest_exact = 0x1p53;
  if (const auto quantity = parse_quantity(text)) {
    if (const auto unit = bytes_per(quantity->unit)) {
      const double bytes = quantity->value * *unit;
      const bool fraction_of_byte = *unit == 1 && bytes != std::floor(bytes);
      if (bytes <= largest_exact && !fraction_of_byte) return static_cast<size_t>(bytes);
    }
  }
  throw Error(Status::invalid_argument, what, " is '", text,
              "', but must be a size such as 4194304, 4M or 4MiB");
}

size_t parse_count(std::string_view what, std::string_view text) {
  const std::string clean = normalised(text);
  size_t count = 0;
  const auto [rest, failure] = std::from_chars(clean.data(), clean.data() + clean.size(), count);
  if (failure == std::errc{} && *rest == '\0') return count;
  throw Error(Status::invalid_argument, what, " is '", text, "', but must be a whole number");
}

double parse_gbps(std::string_view what, std::string_view text) {
  constexpr std::array<std::string_view, 5> units = {"", "g", "gbit", "gbit/s", "gbps"};
  const auto quantity = parse_quantity(text);
  if (quantity && quantity->value > 0 && std::ranges::count(units, quantity->unit) > 0) {
    return quantity->value;
  }
  throw Error(Status::invalid_argument, what, " is '", text,
              "', but must be a rate in Gbit/s above 0, such as 100 or 2.5");
}

double parse_seconds(std::string_view what, std::string_view text) {
  const auto quantity = parse_quantity(text);
  if (quantity && (quantity->unit.empty() || quantity->unit == "s")) return quantity->value;
  throw Error(Status::invalid_argument, what, " is '", text,
              "', but must be a number of seconds such as 600 or 0.5");
}

}  // namespace venturi
