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
                rest);
}

}  // namespace venturi::run
