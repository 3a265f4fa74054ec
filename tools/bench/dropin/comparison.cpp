#include "tools/bench/dropin/comparison.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "base/error.hpp"
#include "base/waiting.hpp"
#include "tools/support/generate.hpp"

namespace venturi::bench {
namespace {

double quantile(std::vector<double> values, double part) {
  std::ranges::sort(values);
  const double place = part * static_cast<double>(values.size() - 1);
  return (values[static_cast<size_t>(std::floor(place))] +
          values[static_cast<size_t>(std::ceil(place))]) /
         2;
}

/// The standard error of a median is about the quartiles' distance over the root of the count.
bool is_settled(const std::vector<double>& ratios, double spent_seconds) {
  constexpr double most_seconds = 1.5;
  const auto count = static_cast<double>(ratios.size());
  if (count < (spent_seconds < 0.06 ? 31 : spent_seconds < 0.1 ? 9 : 3)) return false;
  return spent_seconds > most_seconds || quantile(ratios, 0.75) - quantile(ratios, 0.25) <
                                             0.01 * std::sqrt(count) * quantile(ratios, 0.5);
}

double count_entries(const char* folder) {
  return static_cast<double>(std::distance(std::filesystem::directory_iterator(folder), {}));
}

}  // namespace

void Comparison::compare(const std::string& name, const Calls& calls) const {
  constexpr double run_seconds = 0.003;
  const auto time = [&](bool ours, size_t repeats) {
    const Deadline watch(0);
    calls(ours, repeats);
    return most_of_all(watch.elapsed_seconds());
  };
  most_of_all(0);
  // These warm up. Where they take long, they also count.
  std::array<std::vector<double>, 2> times = {{{time(false, 1)}, {time(true, 1)}}};
  std::vector<double> ratios = {times[0][0] / times[1][0]};
  double spent = times[0][0] + times[1][0];
  size_t repeats = 1;
  if (spent < 0.5) {
    repeats = static_cast<size_t>(std::clamp(run_seconds / time(false, 1), 1.0, 100.0));
    times = {};
    ratios = {};
    spent = 0;
  }
  while (!is_settled(ratios, spent)) {
    const bool first = ratios.size() % 2 == 0;
    for (const bool ours : {first, !first}) {
      const double seconds = time(ours, repeats);
      times.at(ours ? 1 : 0).push_back(seconds / static_cast<double>(repeats));
      spent += seconds;
    }
    ratios.push_back(times[0].back() / times[1].back());
  }
  print(concat(name, std::fixed, std::setprecision(1), "\tstock_us=", 1e6 * quantile(times[0], 0.5),
               "\tours_us=", 1e6 * quantile(times[1], 0.5), std::setprecision(3),
               "\tspeedup=", quantile(ratios, 0.5), "\tpairs=", ratios.size()));
}

void Comparison::print(const std::string& line) const {
  if (prints) std::cout << line << '\n' << std::flush;
}

std::vector<u8> repeated_data(const std::string& path, size_t bytes, int rank) {
  std::vector<u8> part = support::random_bytes(mib, 1);
  if (!path.empty()) {
    std::ifstream file(path, std::ios::binary);
    part.assign(std::istreambuf_iterator(file), {});
    if (part.empty()) throw Error(Status::invalid_argument, "cannot read ", path);
  }
  const size_t start = 24 * kib * static_cast<size_t>(rank) % part.size();
  std::rotate(part.begin(), part.begin() + static_cast<std::ptrdiff_t>(start), part.end());
  std::vector<u8> data(bytes);
  for (size_t at = 0; at < bytes; at += part.size())
    std::memcpy(&data[at], part.data(), std::min(part.size(), bytes - at));
  return data;
}

Usage Usage::now() {
  static const Deadline clock(0);
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return {clock.elapsed_seconds(), static_cast<double>(std::clock()) / CLOCKS_PER_SEC,
          pages * getpagesize() / mib, count_entries("/proc/self/task"),
          count_entries("/proc/self/fd")};
}

Usage Usage::since(const Usage& before, double count) const {
  return {(seconds - before.seconds) / count, (cpu_seconds - before.cpu_seconds) / count,
          (resident_mib - before.resident_mib) / count, (threads - before.threads) / count,
          (descriptors - before.descriptors) / count};
}

}  // namespace venturi::bench
