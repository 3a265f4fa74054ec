#include "tools/run/summary.hpp"

#include <unistd.h>

#include <iomanip>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace venturi::run {
namespace {

using dropin::Figures;
using dropin::OperationFigures;
using dropin::Outcome;
using Json = nlohmann::ordered_json;

struct Reason {
  const char* key;
  const char* text;
};

constexpr std::array<Reason, dropin::outcome_count> reasons = {{
    {},
    {"small", "too small to gain"},
    {"slower", "by the verdict, the stock library is as fast at any size"},
    {"rdma", "NCCL has an RDMA fabric that ucx cannot use"},
    {"no_vote", "the calls of its kind before it were forwarded, so the ranks did not vote on it"},
    {"fast_link", "the link outruns the codec"},
    {"many_ranks", "among so many ranks, these have no rings"},
    {"captured", "captured in a graph on the nccl link"},
    {"buffered", "NCCL holds more of it for a late peer than the staging would"},
    {"no_link", "no link or staging could be had, or a setting needs the stock library"},
    {"one_rank", "a communicator of one rank"},
    {"one_machine", "within one machine, where MPI is faster (VENTURI_LINK=mpi insists)"},
    {"non_blocking", "a non-blocking collective, which must advance in any MPI call"},
    {"observed", "the run only observes"},
    {"unaccepted", "the receiver did not accept it in time, or earlier offers saved nothing"},
    {"unserved", "a type, operator, config or communicator that Venturi does not serve"},
}};

struct Bypass {
  const char* library;
  const char* causes;
};

/// By dropin::Library.
constexpr std::array<Bypass, 2> bypasses = {{
    {"NCCL", "the program made none, or looks NCCL's functions up in a copy that it opened itself"},
    {"MPI", "the program moved no data with it, or started it from Fortran"},
}};

/// Null where there is nothing to divide.
Json quotient(u64 above, u64 below) {
  return below == 0 ? Json() : Json(static_cast<double>(above) / static_cast<double>(below));
}

Json describe(const OperationFigures& operation) {
  const dropin::Count all = operation.total();
  const dropin::Count& compressed = operation.of(Outcome::compressed);
  Json json = {{"calls", u64{all.calls}},
               {"bytes", u64{all.bytes}},
               {"compressed_calls", u64{compressed.calls}},
               {"compressed_bytes", u64{compressed.bytes}},
               {"sent_bytes", u64{operation.sent.raw_bytes}},
               {"wire_bytes", u64{operation.sent.wire_bytes}},
               {"ratio", quotient(operation.sent.raw_bytes, operation.sent.wire_bytes)},
               {"forwarded", Json::object()}};
  for (size_t outcome = 1; outcome < reasons.size(); ++outcome) {
    const dropin::Count& count = operation.outcomes.at(outcome);
    if (count.calls == 0) continue;
    json["forwarded"][reasons.at(outcome).key] = {{"calls", u64{count.calls}},
                                                  {"bytes", u64{count.bytes}},
                                                  {"why", reasons.at(outcome).text}};
  }
  if (operation.timed_bytes == 0) return json;
  json["observed"] = {
      {"bytes", u64{operation.timed_bytes}},
      {"ratio", quotient(operation.sampled.raw_bytes, operation.sampled.wire_bytes)},
      {"seconds", quotient(operation.stock_ns, 1'000'000'000)},
      {"modelled_speed_up", quotient(operation.stock_ns, operation.expected_ns)}};
  return json;
}

Json describe_history(const Figures& figures, u64 served_bytes) {
  const dropin::Coded& coded = figures.sums.against_history;
  const u64 held = figures.peaks.history_held_bytes;
  const u64 wanted = figures.peaks.history_wanted_bytes;
  const u64 missed = figures.sums.missed_by_history;
  // Pages are taken ahead of need.
  const u64 budget = round_up<u64>(wanted + wanted / 8 + 32 * mib, 64 * mib);
  return {{"sent_bytes", u64{coded.raw_bytes}},
          {"wire_bytes", u64{coded.wire_bytes}},
          {"held_bytes", held},
          {"missed_bytes", missed},
          {"advised_bytes", missed > served_bytes / 20 && wanted > held ? Json(budget) : Json()}};
}

/// As if no call overlapped with other work.
Json forecast(const Figures::Sums& sums, const OperationFigures& all) {
  const Json share =
      quotient(sums.busy_ns - sums.dropped_busy_ns, sums.window_ns - sums.dropped_window_ns);
  const Json left = quotient(all.expected_ns, all.stock_ns);
  if (share.is_null() || left.is_null()) return {};
  return {{"share_of_time_in_calls", share},
          {"modelled_speed_up", 1 / (1 - share.get<double>() * (1 - left.get<double>()))}};
}

Json describe(const Summary& summary) {
  const Figures& figures = summary.figures;
  const OperationFigures all = figures.total();
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  Json json = {{"host", host.data()}, {"processes", u64{figures.sums.processes}}};
  json.update(describe(all));
  json["operations"] = Json::object();
  for (size_t kind = 0; kind < operation_kinds; ++kind) {
    const OperationFigures& operation = figures.sums.operations.at(kind);
    if (operation.total().calls > 0)
      json["operations"][name_of(static_cast<OperationKind>(kind))] = describe(operation);
  }
  json["history"] = describe_history(figures, all.of(Outcome::compressed).bytes);
  json["forecast"] = forecast(figures.sums, all);
  json["passed_by"] = Json::array();
  for (size_t library = 0; library < bypasses.size(); ++library) {
    if (figures.peaks.is_loaded.at(library) > figures.peaks.is_called.at(library))
      json["passed_by"].push_back(bypasses.at(library).library);
  }
  json["verdicts"] = summary.verdicts;
  return json;
}

std::string fixed(const Json& number, int decimals, const char* unit = "") {
  return number.is_null()
             ? "-"
             : concat(std::fixed, std::setprecision(decimals), number.get<double>(), unit);
}

std::string in_mib(const Json& bytes, const char* unit = " MiB") {
  return fixed(bytes.get<double>() / mib, 1, unit);
}

/// Frames of data that does not shrink are a little longer than it.
std::string saving_in(const Json& traffic) {
  const double saved = traffic["sent_bytes"].get<double>() - traffic["wire_bytes"].get<double>();
  const std::string amount = in_mib(std::abs(saved));
  const bool grew = saved < 0 && amount != in_mib(0);
  return concat(grew ? "added " : "saved ", amount, grew ? " to " : " of ",
                in_mib(traffic["sent_bytes"]));
}

void print_table(std::ostream& out, const Json& all) {
  const auto row = [&](const std::string& name, std::initializer_list<std::string> cells) {
    out << "  " << std::left << std::setw(14) << name << std::right;
    for (const std::string& cell : cells) out << std::setw(12) << cell;
    out << '\n';
  };
  const bool observes = all["forwarded"].contains("observed");
  if (observes) {
    row("operation", {"calls", "MiB", "MiB timed", "seconds", "ratio", "modelled"});
  } else {
    row("operation", {"calls", "MiB", "compressed", "MiB", "ratio"});
  }
  for (const auto& [name, of] : all["operations"].items()) {
    if (observes) {
      Json seen = of.value("observed", Json{{"bytes", 0}});
      row(name, {of["calls"].dump(), in_mib(of["bytes"], ""), in_mib(seen["bytes"], ""),
                 fixed(seen["seconds"], 3), fixed(seen["ratio"], 2),
                 fixed(seen["modelled_speed_up"], 2, "x")});
    } else {
      row(name, {of["calls"].dump(), in_mib(of["bytes"], ""), of["compressed_calls"].dump(),
                 in_mib(of["compressed_bytes"], ""), fixed(of["ratio"], 2)});
    }
    for (const auto& [key, why] : of["forwarded"].items()) {
      if (key == "observed") continue;
      out << "    " << why["calls"] << " forwarded (" << in_mib(why["bytes"])
          << "): " << why["why"].get<std::string>() << '\n';
    }
  }
  if (!observes) return;
  if (const Json& model = all["forecast"]; model.is_null()) {
    out << "  no call could be timed: all were short, in graphs or non-blocking\n";
  } else {
    out << "  large calls ran for "
        << fixed(100 * model["share_of_time_in_calls"].get<double>(), 0, "%")
        << " of the time. By a model, not a measurement, the job would be "
        << fixed(model["modelled_speed_up"], 2, "x")
        << " as fast without --observe, or less where they overlap with other work\n";
  }
}

void print_history(std::ostream& out, const Json& history) {
  if (history["sent_bytes"] > 0) {
    out << "  history " << saving_in(history) << " that it had a base for, and took "
        << in_mib(history["held_bytes"]) << " in a process\n";
  }
  if (const Json& budget = history["advised_bytes"]; !budget.is_null()) {
    out << "  " << in_mib(history["missed_bytes"])
        << " that was sent or received was much like earlier data, and could go as deltas: give "
           "every rank VENTURI_HISTORY_BYTES="
        << budget.get<u64>() / mib << "M\n";
  }
}

}  // namespace

void Summary::note(const std::string& verdict) {
  if (!verdict.empty() && std::ranges::count(verdicts, verdict) == 0) verdicts.push_back(verdict);
}

std::string Summary::text() const {
  const Json all = describe(*this);
  std::stringstream out;
  if (all["calls"] > 0) {
    out << all["calls"] << " calls seen (" << in_mib(all["bytes"]) << "), "
        << all["compressed_calls"] << " compressed (" << in_mib(all["compressed_bytes"]) << "); "
        << saving_in(all) << " sent by " << all["processes"]
        << (all["processes"] == 1 ? " process\n" : " processes\n");
    print_table(out, all);
    print_history(out, all["history"]);
  } else if (figures.peaks.is_called.at(static_cast<size_t>(dropin::Library::mpi)) > 0) {
    out << "saw only receives. A message counts where it is sent.\n";
  } else {
    out << "saw no call to NCCL or MPI. A program that links them statically passes Venturi by.\n";
  }
  for (const Bypass& bypass : bypasses) {
    if (std::ranges::count(all["passed_by"], Json(bypass.library)) > 0)
      out << "  " << bypass.library
          << " was loaded, but no call to it came through Venturi: " << bypass.causes << '\n';
  }
  for (const std::string& verdict : verdicts) {
    std::istringstream lines(verdict);
    for (std::string line; std::getline(lines, line);) out << "  " << line << '\n';
  }
  std::string text;
  for (std::string line; std::getline(out, line);) text += concat("venturi run: ", line, '\n');
  return text;
}

std::string Summary::json() const {
  return describe(*this).dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace venturi::run
