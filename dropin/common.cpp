#include "dropin/common.hpp"

#include <set>
#include <utility>

#include "codec/catalog.hpp"

namespace venturi::dropin {
namespace {

std::atomic<u64> held_by_process = 0;
std::atomic<u64> wanted_by_process = 0;

/// A communicator's counts only grow, but it has none once it is closed.
template <class Total>
void catch_up(Total& total, u64& counted, u64 now) {
  if (now > counted) total += now - std::exchange(counted, now);
}

void catch_up(Coded& total, Volume& counted, const Volume& now) {
  catch_up(total.raw_bytes, counted.raw_bytes, now.raw_bytes);
  catch_up(total.wire_bytes, counted.wire_bytes, now.wire_bytes);
}

}  // namespace

Options read_options() { return resolve_options({}, codec::codec_names(), {.timeout_seconds = 0}); }

Options options_or_defaults() noexcept {
  try {
    return read_options();
  } catch (...) {
    return {};
  }
}

bool only_observes() noexcept {
  static const bool observes = options_or_defaults().observe;
  return observes;
}

void say_once(LogLevel level, const std::string& message) noexcept {
  static std::mutex mutex;
  try {
    static auto* const said = new std::set<std::string>;
    const std::lock_guard lock(mutex);
    if (said->insert(message).second) log_line(options_or_defaults().log, level, message);
  } catch (...) {
    log_line(LogLevel::warn, level, message);
  }
}

void note_finding(const Finding& finding) {
  if (tally() != nullptr)
    tally()->note(finding.subject.str() + to_text(finding.verdict), finding.describe(""));
}

TrafficMeter::~TrafficMeter() {
  held_by_process -= history_.held_bytes;
  wanted_by_process -= history_.wanted_bytes;
}

void TrafficMeter::update(const Communicator& communicator) {
  const Traffic traffic = communicator.traffic();
  Figures& figures = own_figures();
  for (size_t kind = 0; kind < operation_kinds; ++kind)
    catch_up(figures.of(static_cast<OperationKind>(kind)).sent, sent_.at(kind),
             traffic.by_kind[kind]);
  const HistoryCounts& now = traffic.history;
  catch_up(figures.sums.against_history, history_.coded, now.coded);
  catch_up(figures.sums.missed_by_history, history_.missed_bytes, now.missed_bytes);
  catch_up(held_by_process, history_.held_bytes, now.held_bytes);
  catch_up(wanted_by_process, history_.wanted_bytes, now.wanted_bytes);
  figures.peaks.history_held_bytes.raise_to(held_by_process);
  figures.peaks.history_wanted_bytes.raise_to(wanted_by_process);
}

}  // namespace venturi::dropin
