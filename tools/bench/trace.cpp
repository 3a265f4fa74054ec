#include "tools/bench/trace.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "pipeline/engine/timeline.hpp"
#include "tools/bench/report.hpp"

namespace venturi::bench {
namespace {

/// In the order of a rank's tracks.
constexpr std::array<std::string_view, 6> stages = {"digest", "encode", "transfer",
                                                    "reduce", "decode", "copy"};

/// A span as it goes to the first rank, in microseconds from the barrier before the call.
struct Slice {
  int rank;
  size_t stage;
  double begin_us;
  double end_us;
  u64 bytes;
};

struct Recording {
  int rank;
  u64 origin_ns;
  std::vector<Slice> slices;

  void add(const venturiSpan_t& span) {
    const auto since_origin = [&](u64 ns) {
      return static_cast<double>(static_cast<std::int64_t>(ns - origin_ns)) / 1e3;
    };
    const auto stage = static_cast<size_t>(std::ranges::find(stages, span.stage) - stages.begin());
    slices.push_back(
        {rank, stage, since_origin(span.beginNs), since_origin(span.endNs), span.bytes});
  }
};

std::vector<Slice> gather_at_first_rank(const std::vector<Slice>& own) {
  const std::vector<u8> bytes = support::mpi().collect(own.data(), std::span(own).size_bytes());
  std::vector<Slice> all(bytes.size() / sizeof(Slice));
  std::ranges::copy(bytes, reinterpret_cast<u8*>(all.data()));
  return all;
}

Row naming(const char* what, int rank, size_t track, const std::string& name) {
  return {
      {"ph", "M"}, {"name", what}, {"pid", rank + 1}, {"tid", track}, {"args", {{"name", name}}}};
}

/// Slices of one track must not overlap, so a stage has as many tracks as it has chunks at once.
Row events_of(const std::vector<Slice>& slices) {
  constexpr size_t tracks_per_stage = 10000;
  Row events = Row::array();
  std::map<int, std::map<size_t, std::vector<double>>> busy_until;  // By rank, stage and track.
  for (const Slice& slice : slices) {
    if (!busy_until.contains(slice.rank)) {
      events.push_back(naming("process_name", slice.rank, 0, concat("rank ", slice.rank)));
    }
    std::vector<double>& ends = busy_until[slice.rank][slice.stage];
    const auto free = static_cast<size_t>(
        std::ranges::find_if(ends, [&](double end) { return end <= slice.begin_us; }) -
        ends.begin());
    const size_t track = (slice.stage + 1) * tracks_per_stage + free;
    const std::string stage(stages.at(slice.stage));
    if (free == ends.size()) {
      ends.emplace_back();
      events.push_back(naming("thread_name", slice.rank, track, stage));
    }
    ends[free] = slice.end_us;
    events.push_back({{"ph", "X"},
                      {"name", stage},
                      {"pid", slice.rank + 1},
                      {"tid", track},
                      {"ts", slice.begin_us},
                      {"dur", slice.end_us - slice.begin_us},
                      {"args", {{"bytes", slice.bytes}}}});
  }
  return events;
}

}  // namespace

void trace_call(const VenturiTransport& transport, const World& world, const std::string& file,
                const std::function<void()>& call) {
  support::check_venturi(venturiCommStartTrace(transport.comm()));
  World::barrier();
  Recording recording{world.rank_in_job, host_clock_ns(), {}};
  call();
  support::check_venturi(venturiCommStopTrace(
      transport.comm(),
      [](const venturiSpan_t* span, void* to) { static_cast<Recording*>(to)->add(*span); },
      &recording));
  std::vector<Slice> slices = gather_at_first_rank(recording.slices);
  if (world.rank_in_job != 0) return;
  // Perfetto drops what has a negative time, and the clocks agree only to microseconds.
  double earliest = 0;
  for (const Slice& slice : slices) earliest = std::min(earliest, slice.begin_us);
  for (Slice& slice : slices) slice.begin_us -= earliest, slice.end_us -= earliest;
  write_json(file, {{"displayTimeUnit", "ns"}, {"traceEvents", events_of(slices)}});
  Report::comment(slices.empty()
                      ? concat("Trace: ", file, " is empty, since the call was handed to NCCL")
                      : concat("Trace: ", slices.size(), " spans of one call in ", file));
}

}  // namespace venturi::bench
