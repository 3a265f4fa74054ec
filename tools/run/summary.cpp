#include "tools/run/summary.hpp"

#include <array>
#include <iomanip>

#include "base/error.hpp"
#include "base/options.hpp"

namespace venturi::run {
namespace {

constexpr std::array<const char*, dropin::outcome_count> reasons = {
    "",
    "too small to gain",
    "by the verdict, the stock library is as fast at any size",
    "NCCL has an RDMA fabric",
    "the calls of its kind before it were forwarded, so the ranks did not vote on it",
    "the link outruns the codec",
    "too many ranks",
    "captured in a graph on the nccl link",
    "NCCL holds more of it for a late peer than the staging would",
    "no link or staging could be had, or a setting needs the stock library",
    "a communicator of one rank",
    "within one machine, where MPI is faster (VENTURI_LINK=mpi insists)",
    "a type, operator, config or communicator that Venturi does not serve"};

std::string prefix() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const std::string rank = variable(name); !rank.empty())
      return concat("venturi run, rank ", rank, ": ");
  }
  return "venturi run: ";
}

std::string in_mib(double bytes) {
  return concat(std::fixed, std::setprecision(1), bytes / mib, " MiB");
}

std::string in_mib(u64 bytes) { return in_mib(static_cast<double>(bytes)); }

/// `served_bytes` is what history could have been asked for, at most.
std::string on_history(const dropin::Tally::History& history, u64 served_bytes) {
  std::string lines;
  if (const u64 raw = history.raw_bytes; raw > 0) {
    const u64 wire = history.wire_bytes;
    lines += concat(prefix(), "  history saved ", in_mib(raw - std::min(raw, wire)), " of the ",
                    in_mib(raw), " that it had a base for, and took ", in_mib(history.held_bytes),
                    " in a process\n");
  }
  const u64 wanted = history.wanted_bytes;
  if (history.missed_bytes > served_bytes / 20 && wanted > history.held_bytes) {
    // Pages are taken ahead of need.
    const u64 budget = round_up<u64>(wanted + wanted / 8 + 32 * mib, 64 * mib);
    lines +=
        concat(prefix(), "  ", in_mib(history.missed_bytes),
               " that was sent or received was much like earlier data, and could go as deltas: "
               "give every rank VENTURI_HISTORY_BYTES=",
               budget / mib, "M\n");
  }
  return lines;
}

}  // namespace

std::string summary_of(dropin::Tally& tally) {
  u64 calls = 0;
  u64 bytes = 0;
  std::string rest;
  for (size_t outcome = 0; outcome < reasons.size(); ++outcome) {
    const dropin::Tally::Count& count = tally.outcomes[outcome];
    calls += count.calls;
    bytes += count.bytes;
    if (outcome == 0 || count.calls == 0) continue;
    rest += concat(prefix(), "  ", count.calls, " forwarded (", in_mib(count.bytes),
                   "): ", reasons.at(outcome), '\n');
  }
  for (const dropin::Tally::Note& note : tally.verdicts) {
    if (!note.is_written) continue;
    std::istringstream lines(
        std::string(note.text.data(), strnlen(note.text.data(), note.text.size())));
    for (std::string line; std::getline(lines, line);) rest += concat(prefix(), line, '\n');
  }
  if (calls == 0) {
    return prefix() +
           "saw no call to NCCL or to MPI's collectives. A program that links them statically, or "
           "calls MPI from Fortran, passes Venturi by.\n";
  }
  const dropin::Tally::Count& compressed = tally.of(dropin::Outcome::compressed);
  const auto raw = static_cast<double>(tally.raw_bytes);
  return concat(prefix(), calls, " calls seen (", in_mib(bytes), "), ", compressed.calls,
                " compressed (", in_mib(compressed.bytes), "); saved ",
                in_mib(raw - static_cast<double>(tally.wire_bytes)), " of ", in_mib(raw), " sent\n",
                on_history(tally.history, compressed.bytes), rest);
}

}  // namespace venturi::run
