#include "dropin/forecast.hpp"

#include <bit>
#include <utility>
#include <vector>

#include "base/waiting.hpp"
#include "codec/cpu/codec.hpp"
#include "comm/routing/tuning.hpp"
#include "dropin/tally.hpp"

namespace venturi::dropin {
namespace {

constexpr double call_seconds = 30e-6;

u64 in_ns(double seconds) { return static_cast<u64>(seconds * 1e9); }

}  // namespace

SamplePlan::SamplePlan(u64 buffer_bytes, u64 turn)
    : tiles(std::min(buffer_bytes / codec::tile_bytes, most_tiles)),
      stride(tiles == 0 ? codec::tile_bytes
                        : buffer_bytes / codec::tile_bytes / tiles * codec::tile_bytes),
      offset(turn * 7919 % (stride / codec::tile_bytes) * codec::tile_bytes) {}

void SamplePlan::copy(MemorySpace space, const u8* buffer, u8* sample) const {
  for (u64 tile = 0; tile < tiles; ++tile)
    copy_memory(space, sample + tile * codec::tile_bytes, buffer + offset + tile * stride,
                codec::tile_bytes);
}

void Forecaster::add(const ObservedCall& call, std::span<const u8> sample) {
  OperationFigures& figures = own_figures().of(call.kind);
  Sampled& last = last_.at(static_cast<size_t>(call.kind));
  const auto bytes = static_cast<double>(call.bytes);
  if (!sample.empty()) {
    std::vector<u8> frame(codec::max_frame_bytes(sample.size()));
    const codec::Operand operand{sample.data()};
    const Deadline stopwatch(0);
    const size_t frame_bytes = codec::cpu::run(
        {{.bytes = sample.size(), .type = call.type, .frame = frame.data()}, {&operand, 1}});
    const auto size = static_cast<double>(sample.size());
    last = {size / static_cast<double>(frame_bytes), stopwatch.elapsed_seconds() / size};
  }
  figures.sampled.raw_bytes += call.bytes;
  figures.sampled.wire_bytes += static_cast<u64>(bytes / last.ratio);

  // The link has less to carry, unless PCIe or the CPU's codec then sets the pace. A call that
  // would lose is forwarded.
  const double least_seconds = call.is_on_device
                                   ? bytes / last.ratio / (tuning::presumed_pcie_rate * 1e9)
                                   : 2 * bytes * last.cpu_seconds_per_byte;
  const double expected = std::max(call.seconds / last.ratio, least_seconds) + call_seconds;
  figures.timed_bytes += call.bytes;
  figures.stock_ns += in_ns(call.seconds);
  figures.expected_ns += in_ns(std::min(expected, call.seconds));
  add_to_window(call);
}

// A job's first calls connect, and lie far apart. So the window keeps only the later half to three
// quarters of the calls.
void Forecaster::add_to_window(const ObservedCall& call) {
  Figures::Sums& sums = own_figures().sums;
  const Period more{in_ns(call.wall_seconds), in_ns(call.seconds)};
  sums.window_ns += more.window_ns;
  sums.busy_ns += more.busy_ns;
  current_ = {current_.window_ns + more.window_ns, current_.busy_ns + more.busy_ns};
  if (!std::has_single_bit(++calls_)) return;
  const Period dropped = std::exchange(earlier_, std::exchange(current_, {}));
  sums.dropped_window_ns += dropped.window_ns;
  sums.dropped_busy_ns += dropped.busy_ns;
}

}  // namespace venturi::dropin
