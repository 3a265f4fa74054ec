#include "tools/bench/summary.hpp"

#include <iomanip>

#include "base/error.hpp"

namespace venturi::bench {

void summarise(const Row& last) {
  const auto number = [&](const char* field) { return last[field].get<double>(); };
  const auto in_mib = [&](const char* field) { return number(field) / mib; };
  const auto in_ms = [&](const char* field) { return number(field) / 1e3; };
  const auto peer = last["peer"].get<std::string>();
  Report::comment(concat(std::fixed, std::setprecision(1),
                         "Bytes saved: ", in_mib("raw_bytes") - in_mib("wire_bytes"), " MiB of ",
                         in_mib("raw_bytes"), " MiB (", 100 * (1 - 1 / number("ratio")),
                         "%) in each call of the last size"));
  // Given a JSON value, concat() would be nlohmann's own, by argument-dependent lookup.
  if (const auto hosts = last["hosts"].get<size_t>(); hosts > 1) {
    Report::comment(concat(std::fixed, std::setprecision(1), "Network: the busiest of ", hosts,
                           " hosts sent ", in_mib("network_bytes"), " MiB"));
  }
  Report::comment(concat(std::fixed, std::setprecision(2), "Time: ", in_ms("time_us"),
                         " ms compressed, ", in_ms("plain_time_us"), " ms uncompressed, ",
                         in_ms("peer_time_us"), " ms by the peer, ", peer));
  if (last.contains("error")) {
    Report::comment(concat(
        std::scientific, std::setprecision(2), "Relative RMS error against f64: ", number("error"),
        last.contains("peer_error") ? concat(std::scientific, std::setprecision(2), "; ", peer,
                                             "'s is ", number("peer_error"))
                                    : ""));
  }
  if (!last.contains("link_alone_us")) return;
  Report::comment(concat(std::fixed, std::setprecision(2), "Each stage alone: encode ",
                         in_ms("encode_alone_us"), " ms, link ", in_ms("link_alone_us"),
                         " ms, decode ", in_ms("decode_alone_us"), " ms"));
}

}  // namespace venturi::bench
