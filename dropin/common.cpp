#include "dropin/common.hpp"

#include <set>
#include <utility>

#include "codec/catalog.hpp"

namespace venturi::dropin {
namespace {

LogLevel log_threshold() {
  try {
    return read_options().log;
  } catch (const Error&) {
    return LogLevel::warn;
  }
}

std::atomic<u64> held_by_process = 0;
std::atomic<u64> wanted_by_process = 0;

/// A communicator's counts only grow, but it has none once it is closed.
void catch_up(std::atomic<u64>& total, u64& counted, u64 now) {
  if (now > counted) total += now - std::exchange(counted, now);
}

void raise(std::atomic<u64>& most, u64 value) {
  for (u64 seen = most; seen < value && !most.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace

Options read_options() { return resolve_options({}, codec::codec_names(), {.timeout_seconds = 0}); }

void say_once(LogLevel level, const std::string& message) noexcept {
  static std::mutex mutex;
  try {
    static auto* const said = new std::set<std::string>;
    const std::lock_guard lock(mutex);
    if (said->insert(message).second) log_line(log_threshold(), level, message);
  } catch (...) {
    log_line(LogLevel::warn, level, message);
  }
}

void note_finding(const Finding& finding) {
  tally().note(finding.subject.str() + to_text(finding.verdict), finding.describe("  "));
}

TrafficMeter::~TrafficMeter() {
  held_by_process -= history_.held_bytes;
  wanted_by_process -= history_.wanted_bytes;
}

void TrafficMeter::update(const Communicator& communicator) {
  const Traffic traffic = communicator.traffic();
  Volume sent;
  for (const Volume& volume : traffic.by_link) sent.add(volume);
  Tally& all = tally();
  catch_up(all.raw_bytes, sent_.raw_bytes, sent.raw_bytes);
  catch_up(all.wire_bytes, sent_.wire_bytes, sent.wire_bytes);
  const HistoryCounts& now = traffic.history;
  catch_up(all.history.raw_bytes, history_.coded.raw_bytes, now.coded.raw_bytes);
  catch_up(all.history.wire_bytes, history_.coded.wire_bytes, now.coded.wire_bytes);
  catch_up(all.history.missed_bytes, history_.missed_bytes, now.missed_bytes);
  catch_up(held_by_process, history_.held_bytes, now.held_bytes);
  catch_up(wanted_by_process, history_.wanted_bytes, now.wanted_bytes);
  raise(all.history.held_bytes, held_by_process);
  raise(all.history.wanted_bytes, wanted_by_process);
}

}  // namespace venturi::dropin
