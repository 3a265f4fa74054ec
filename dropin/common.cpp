#include "dropin/common.hpp"

#include <set>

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

void TrafficMeter::update(const Communicator& communicator) {
  Volume now;
  for (const Volume& volume : communicator.traffic().by_link) now.add(volume);
  if (now.wire_bytes <= counted_.wire_bytes) return;  // It has none once it is closed.
  tally().raw_bytes += now.raw_bytes - counted_.raw_bytes;
  tally().wire_bytes += now.wire_bytes - counted_.wire_bytes;
  counted_ = now;
}

}  // namespace venturi::dropin
