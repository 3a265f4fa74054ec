#include "tools/bench/codec_bench.hpp"

#include <iomanip>

#include "base/error.hpp"
#include "tools/bench/codec_runs.hpp"
#include "tools/bench/timing.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::bench {
namespace {

double copy_seconds(Workbench& workbench, const Sample& sample, size_t chunk_bytes, size_t chunks,
                    int runs) {
  const support::Buffer from(workbench.space(), chunks * chunk_bytes);
  const support::Buffer to(workbench.space(), from.size());
  from.repeat(sample.bytes, from.size());
  return median_seconds_of_calls(workbench, runs, chunks, [&](size_t chunk) {
    workbench.copy(to.data() + chunk * chunk_bytes, from.data() + chunk * chunk_bytes, chunk_bytes);
  });
}

std::vector<PeerResult> measure_peers(const Trial& trial) {
  try {
    return trial.workbench.space() == MemorySpace::device ? measure_nvcomp(trial)
                                                          : measure_zstd(trial);
  } catch (const Error& error) {
    Report::comment(concat("no peer codec: ", error.what()));
    return {};
  }
}

/// The row's own peer is the one with the best ratio, or without any the copy.
void add_peers(Row& row, const std::vector<PeerResult>& peers, size_t total) {
  row["peers"] = Row::array();
  row.update({{"peer", "memcpy"}, {"peer_gbps", row["copy_gbps"]}});
  double best_ratio = 0;
  for (const auto& [name, result] : peers) {
    const double encode = gbps(total, result.encode_seconds);
    const double decode = gbps(total, result.decode_seconds);
    row["peers"].push_back({{"name", name},
                            {"ratio", result.ratio},
                            {"encode_gbps", encode},
                            {"decode_gbps", decode},
                            {"wrong", result.wrong}});
    if (result.ratio <= best_ratio) continue;
    best_ratio = result.ratio;
    row.update({{"peer", name},
                {"peer_gbps", std::min(encode, decode)},
                {"peer_ratio", result.ratio},
                {"peer_encode_gbps", encode},
                {"peer_decode_gbps", decode}});
  }
}

std::string describe(const PeerResult& peer, const CodecResult& ours, size_t total) {
  const CodecResult& result = peer.result;
  return concat(std::fixed, std::setprecision(3), peer.name, ": ratio ", result.ratio,
                std::setprecision(2), ", encode ", gbps(total, result.encode_seconds), ", decode ",
                gbps(total, result.decode_seconds), result.wrong == 0 ? "" : ", WRONG",
                "; ours are ", ours.ratio / result.ratio, ", ",
                result.encode_seconds / ours.encode_seconds, " and ",
                result.decode_seconds / ours.decode_seconds, " times these");
}

void measure_case(const Settings& settings, const Sample& sample, Report& report) {
  const Codec codec = resolve_options(settings.options).codec;
  const std::unique_ptr<Workbench> workbench = make_workbench(settings.memory, 0);
  report.comment(concat("venturi bench codec: codec ", name_of(codec), " on ", workbench->name()));
  report.comment(concat("data: ", sample.description));
  report.start_table();
  const Sample alone{.type = sample.type, .bytes = sample.bytes};
  for (const size_t size : settings.sizes) {
    const size_t bytes = sample.whole_elements(size);
    // On the GPU, together they outgrow its cache.
    const size_t chunks = calls_per_run(
        workbench->space() == MemorySpace::device ? ceil_div<size_t>(bytes, 4) : bytes);
    const CodecResult ours = measure_codec(*workbench, sample, codec, bytes, chunks, settings.runs);
    const CodecResult plain =
        measure_codec(*workbench, alone, Codec::none, bytes, chunks, settings.runs);
    const double copy = copy_seconds(*workbench, sample, bytes, chunks, settings.runs);
    const size_t total = chunks * bytes;
    Row row = start_row(settings, sample, bytes, workbench->space());
    row.update({{"codec", name_of(codec)},
                {"ratio", ours.ratio},
                {"encode_gbps", gbps(total, ours.encode_seconds)},
                {"decode_gbps", gbps(total, ours.decode_seconds)},
                {"gbps", gbps(total, std::max(ours.encode_seconds, ours.decode_seconds))},
                {"plain_gbps", gbps(total, std::max(plain.encode_seconds, plain.decode_seconds))},
                {"copy_gbps", gbps(total, copy)},
                {"runs", settings.runs},
                {"spread_percent", ours.spread_percent},
                {"wrong", ours.wrong + plain.wrong}});
    std::vector<PeerResult> peers;
    if (settings.peers) peers = measure_peers({*workbench, sample, bytes, chunks, settings.runs});
    add_peers(row, peers, total);
    report.add(row);
    for (const PeerResult& peer : peers) report.comment(describe(peer, ours, total));
  }
}

}  // namespace

bool run_codec_bench(std::span<const Settings> operations, std::span<const Sample> samples) {
  Report report(operations.front().json_file);
  for (const Settings& settings : operations) {
    for (const Sample& sample : samples) measure_case(settings, sample, report);
  }
  return report.finish();
}

}  // namespace venturi::bench
