#include "tools/bench/comm_bench.hpp"

#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/waiting.hpp"
#include "tools/bench/codec_runs.hpp"
#include "tools/bench/contender.hpp"
#include "tools/bench/matmul.hpp"
#include "tools/bench/report.hpp"
#include "tools/bench/summary.hpp"
#include "tools/bench/timing.hpp"
#include "tools/bench/trace.hpp"
#include "tools/bench/transport.hpp"
#include "tools/bench/workload.hpp"

namespace venturi::bench {
namespace {

using support::Call;
using support::Pattern;

/// What nccl-tests multiplies by, so that all operations show the rate of a link.
double bus_factor(const Call& call) {
  const double others = static_cast<double>(call.ranks - 1) / call.ranks;
  return call.pattern == Pattern::allreduce ? 2 * others : call.blocks() > 1 ? others : 1;
}

class CommBench {
 public:
  CommBench(const Settings& settings, const Sample& sample, const World& world)
      : settings_(settings),
        sample_(sample),
        world_(world),
        workbench_(make_workbench(settings.memory, world.rank_in_host)),
        workload_(settings, sample, world, *workbench_) {
    if ((settings.host_time || settings.beside_matmul) && workbench_->stream() == nullptr) {
      throw Error(Status::invalid_usage, "--host-time and --beside-matmul need device memory");
    }
    creation_bytes_ =
        device_bytes_taken_by([&] { ours_.emplace(settings.options, *workbench_, world); });
    hosts_ = world.gather(ours_->stats().host);
    workload_.place(world.gather(ours_->stats().island));
    OptionOverrides uncompressed = settings.options;
    uncompressed.codec = name_of(Codec::none);
    plain_.emplace(uncompressed, *workbench_, world);
    peer_ = make_peer();
  }

  void introduce() const {
    Report::comment(concat("venturi bench ", settings_.op_name(), ": ",
                           world_.parts > 1 ? concat(world_.parts, " communicators of ") : "",
                           world_.ranks, " ranks on ", workbench_->name(), ", ",
                           ours_->description()));
    Report::comment(concat("data: ", sample_.description));
    Report::comment(concat("plain: our pipeline with codec none; peer: ", peer_->description()));
  }

  Row measure(size_t size) {
    const Call call = own_call(size);
    Call in_full = call;
    in_full.is_delta = false;
    const size_t bytes = call.bytes();
    const venturiStats_t before = ours_->stats();
    std::optional<Contender> warmed_up;
    const auto growth =
        device_bytes_taken_by([&] { warmed_up.emplace(contender(*ours_, call, Check::as_ours)); });
    Contender& ours = *warmed_up;
    Contender plain = contender(*plain_, in_full, Check::as_ours);
    Contender peer =
        contender(*peer_, in_full, peer_->gives_result(call) ? Check::as_peer : Check::nothing);
    take_turns({&ours, &plain, &peer});
    const Row traffic = traffic_since(before, ours.calls());

    u64 wrong = 0;
    for (const Contender* each : {&ours, &plain, &peer}) wrong += each->wrong();
    const double rate = gbps(bytes, ours.seconds());
    Row row = start_row(settings_, sample_, bytes, workbench_->space());
    row.update({{"ranks", world_.ranks},
                {"link", before.link},
                {"codec", name_of(resolve_options(settings_.options).codec)},
                {"redop", call.reduces() ? name_of(call.op) : "none"},
                {"in_place", settings_.in_place},
                {"time_us", ours.seconds() * 1e6},
                {"runs", ours.runs()},
                {"least_time_us", ours.times().least * 1e6},
                {"most_time_us", ours.times().most * 1e6},
                {"spread_percent", ours.times().spread_percent()},
                {"gbps", rate},
                {"algbw", rate},
                {"busbw", rate * bus_factor(call)},
                {"plain_time_us", plain.seconds() * 1e6},
                {"plain_gbps", gbps(bytes, plain.seconds())},
                {"plain_spread_percent", plain.times().spread_percent()},
                {"peer", peer_->name()},
                {"peer_time_us", peer.seconds() * 1e6},
                {"peer_gbps", gbps(bytes, peer.seconds())},
                {"peer_spread_percent", peer.times().spread_percent()},
                {"speedup", peer.seconds() / ours.seconds()},
                {"wrong", wrong},
                {"staging_bytes",
                 static_cast<u64>(World::greatest(static_cast<double>(before.stagingBytes)))},
                {"gpu_bytes_at_creation", creation_bytes_},
                {"gpu_bytes_in_calls", growth}});
    row.update(traffic);
    if (ours.error()) row["error"] = *ours.error();
    if (peer.error()) row["peer_error"] = *peer.error();
    if (settings_.stages) row.update(measure_stages(bytes, row["ratio"], ours.seconds()));
    if (settings_.host_time) row["host_time_us"] = host_seconds(call) * 1e6;
    if (settings_.beside_matmul)
      row.update(measure_beside_matmul(call, ours.seconds(), row["wrong"]));
    return row;
  }

  void trace(size_t size) {
    const Call call = own_call(size);
    const support::Buffers buffers = workload_.prepare(call, settings_.in_place);
    trace_call(*ours_, world_, settings_.trace_file, [&] {
      ours_->run(call, buffers);
      workbench_->finish();
    });
  }

 private:
  [[nodiscard]] Call own_call(size_t size) const {
    Call call = call_of(settings_, sample_.type, world_.ranks, size);
    call.is_delta = !sample_.base.empty();
    return call;
  }

  std::unique_ptr<Transport> make_peer() {
    const std::string link = ours_->stats().link;
    // The CPU, which copies host buffers, cannot reach a ring in device memory.
    const bool on_gpu = workbench_->space() == MemorySpace::device;
    if (link == "shm" || (link == "p2p" && on_gpu)) {
      return make_copy_peer(*workbench_, world_, link == "p2p");
    }
#if VENTURI_WITH_NCCL
    if (link != "mpi" && on_gpu) return make_nccl_peer(world_);
#endif
    return make_mpi_peer(*workbench_, world_, workload_.capacity());
  }

  /// For one call.
  [[nodiscard]] Row traffic_since(const venturiStats_t& before, u64 calls) const {
    const venturiStats_t now = ours_->stats();
    const u64 handed_over = now.handedOverBytes - before.handedOverBytes;
    const u64 raw = World::total(now.rawBytes - before.rawBytes + handed_over) / calls;
    const u64 wire = World::total(now.wireBytes - before.wireBytes + handed_over) / calls;
    const std::vector<u64> by_rank =
        world_.gather(now.network.wireBytes - before.network.wireBytes);
    std::map<u64, u64> by_host;
    u64 busiest = 0;
    for (size_t rank = 0; rank < by_rank.size(); ++rank) {
      busiest = std::max(busiest, by_host[hosts_[rank]] += by_rank[rank]);
    }
    Row row = {{"ratio", wire == 0 ? 1 : static_cast<double>(raw) / static_cast<double>(wire)},
               {"raw_bytes", raw},
               {"wire_bytes", wire},
               {"hosts", by_host.size()},
               {"network_bytes", busiest / calls}};
    if (sample_.base.empty()) return row;
    const u64 deltas = World::total(now.deltaBytes - before.deltaBytes) / calls;
    row["delta_percent"] =
        raw == 0 ? 0 : 100 * static_cast<double>(deltas) / static_cast<double>(raw);
    return row;
  }

  /// By cudaMemGetInfo, so it counts every process on this rank's GPU, and NCCL's memory too.
  std::int64_t device_bytes_taken_by(const std::function<void()>& step) {
    World::barrier();
    const size_t before = workbench_->free_device_bytes();
    World::barrier();
    step();
    World::barrier();
    const size_t after = workbench_->free_device_bytes();
    World::barrier();
    return static_cast<std::int64_t>(before - after);
  }

  Contender contender(Transport& transport, const Call& call, Check check) {
    return {settings_, workload_, *workbench_, transport, call, check};
  }

  /// Each stage alone: the codec over the message's chunks, and the peer on the bytes that crossed.
  Row measure_stages(size_t bytes, double ratio, double seconds) {
    const size_t chunk_bytes = ours_->stats().chunkBytes;  // 0 if NCCL runs everything.
    const size_t chunk = chunk_bytes == 0 ? bytes : std::min(bytes, chunk_bytes);
    const size_t chunks = bytes / chunk;
    const CodecResult codec =
        measure_codec(*workbench_, sample_, resolve_options(settings_.options).codec, chunk, chunks,
                      settings_.runs);
    const double to_whole = static_cast<double>(bytes) / static_cast<double>(chunks * chunk);
    const double encode = World::greatest(codec.encode_seconds * to_whole);
    const double decode = World::greatest(codec.decode_seconds * to_whole);
    const auto crossed = static_cast<size_t>(static_cast<double>(bytes) / std::max(ratio, 1.0));
    Contender link_alone =
        contender(*peer_, call_of(settings_, sample_.type, world_.ranks, crossed), Check::nothing);
    take_turns({&link_alone});
    const double link = link_alone.seconds();
    return {{"encode_alone_us", encode * 1e6},
            {"link_alone_us", link * 1e6},
            {"decode_alone_us", decode * 1e6},
            {"over_slowest_stage", seconds / std::max({encode, link, decode})}};
  }

  double host_seconds(const Call& call) {
    const support::Buffers buffers = workload_.prepare(call, settings_.in_place);
    return median_seconds(settings_.runs, [&] {
      World::barrier();
      workbench_->keep_busy(0.1);
      const Deadline stopwatch(0);
      ours_->run(call, buffers);
      const double seconds = stopwatch.elapsed_seconds();
      workbench_->finish();
      return World::greatest(seconds);
    });
  }

  /// Calls follow each other without a gap, so that the products never have the GPU to themselves.
  Row measure_beside_matmul(const Call& call, double seconds_alone, u64 wrong) {
    const auto calls = static_cast<u64>(std::ceil(1 / seconds_alone));
    const support::Buffers last = workload_.prepare(call, false, calls);
    double seconds = 0;
    const auto transfer = [&] {
      World::barrier();
      const Deadline stopwatch(0);
      for (u64 turn = 1; turn < calls; ++turn)
        ours_->run(call, call.is_delta ? last : workload_.buffers(turn));
      ours_->run(call, last);
      workbench_->finish();
      seconds = World::greatest(stopwatch.elapsed_seconds()) / static_cast<double>(calls);
    };
    const u64 handed_over = ours_->handed_over_bytes();
    double alone = 0;
    double beside = 0;
    if (world_.rank_in_job == 0) {
      alone = matmul_tflops_during(0, [] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
      beside = matmul_tflops_during(*settings_.beside_matmul, transfer);
    } else {
      transfer();
    }
    wrong += World::total(
        workload_.count_wrong(call, false, ours_->handed_over_bytes() == handed_over, calls));
    return {{"matmul_alone_tflops", alone},
            {"matmul_beside_tflops", beside},
            {"matmul_keeps", world_.rank_in_job == 0 ? beside / alone : 0},
            {"transfer_keeps", seconds_alone / seconds},
            {"wrong", wrong}};
  }

  const Settings& settings_;
  const Sample& sample_;
  const World& world_;
  std::unique_ptr<Workbench> workbench_;
  Workload workload_;
  std::vector<u64> hosts_;  ///< By rank, as Venturi sees them.
  std::optional<VenturiTransport> ours_;
  std::optional<VenturiTransport> plain_;
  std::unique_ptr<Transport> peer_;
  std::int64_t creation_bytes_ = 0;
};

/// Only the job's first rank prints, and adds to the report.
bool measure_case(const Settings& settings, const Sample& sample, const World& world,
                  Report& report) {
  const bool speaks = world.rank_in_job == 0;
  if (speaks) check_writable(settings.trace_file);
  CommBench bench(settings, sample, world);
  if (speaks) bench.introduce();
  report.start_table();
  Row row;
  bool right = true;
  for (const size_t size : settings.sizes) {
    row = bench.measure(size);
    right = right && row["wrong"] == 0;
    if (speaks) report.add(row);
  }
  if (!settings.trace_file.empty()) bench.trace(settings.sizes.back());
  if (speaks) summarise(row);
  return right;
}

/// Why the job cannot run as it was asked to, or nothing. All ranks say the same.
std::string objection_to(const Settings& settings, const World& world) {
  const Call call = call_of(settings, ElementType::u8, world.ranks, 1);
  if (world.ranks_in_job % world.parts != 0) {
    return concat("--split ", world.parts, " does not divide the ", world.ranks_in_job, " ranks");
  }
  if (call.pattern == Pattern::send && world.ranks < 2)
    return "send needs two ranks: start it with mpirun -np 2";
  if (call.root < 0 || call.root >= world.ranks) {
    return concat("--root ", call.root, " is not from 0 to ", world.ranks - 1);
  }
  if (settings.in_place && !call.can_be_in_place())
    return concat(settings.op_name(), " cannot run --in-place");
  return {};
}

}  // namespace

bool run_comm_bench(std::span<const Settings> operations, std::span<const Sample> samples) {
  const Settings& common = operations.front();
  const World world(common.parts);
  for (const Settings& settings : operations) {
    if (const std::string objection = objection_to(settings, world); !objection.empty()) {
      World::finalize();
      throw Error(Status::invalid_usage, objection);
    }
  }
  Report report(world.rank_in_job == 0 ? common.json_file : "");
  bool right = true;
  for (const Settings& settings : operations) {
    for (const Sample& sample : samples) {
      right = measure_case(settings, sample, world, report) && right;
    }
  }
  if (world.rank_in_job == 0) report.finish();
  World::finalize();
  return right;
}

}  // namespace venturi::bench
