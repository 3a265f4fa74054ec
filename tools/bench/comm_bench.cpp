#include "tools/bench/comm_bench.hpp"

#include <cmath>
#include <iomanip>

#include "base/error.hpp"
#include "base/waiting.hpp"
#include "tools/bench/codec_bench.hpp"
#include "tools/bench/matmul.hpp"
#include "tools/bench/timing.hpp"
#include "tools/bench/transport.hpp"
#include "tools/bench/world.hpp"
#include "tools/support/buffer.hpp"

namespace venturi::bench {
namespace {

struct Measurement {
  double seconds = 0;  ///< Of one call, on the slowest rank.
  u64 wrong = 0;
  u64 calls = 0;
};

class CommBench {
 public:
  CommBench(const Settings& settings, const Sample& sample, const World& world)
      : settings_(settings),
        sample_(sample),
        world_(world),
        workbench_(make_workbench(settings.memory, world.rank_in_host)),
        input_(workbench_->space(), sample.whole_elements(std::ranges::max(settings.sizes))),
        output_(workbench_->space(), input_.size()),
        exchange_{input_.data(), output_.data(), 0, sample.type} {
    input_.repeat(sample.rotated(world.rank, world.ranks), input_.size());
    if ((settings.host_time || settings.beside_matmul) && workbench_->stream() == nullptr) {
      throw Error(Status::invalid_usage, "--host-time and --beside-matmul need device memory");
    }
    choose_roles();
    creation_bytes_ = device_bytes_taken_by([&] { ours_.emplace(settings.options, *workbench_); });
    OptionOverrides uncompressed = settings.options;
    uncompressed.codec = name_of(Codec::none);
    plain_.emplace(uncompressed, *workbench_);
    peer_ = make_peer();
  }

  void introduce() const {
    Report::comment(concat("venturi bench ", op_names.at(static_cast<size_t>(settings_.op)), ": ",
                           world_.ranks, " ranks on ", workbench_->name(), ", ",
                           ours_->description()));
    Report::comment(concat("data: ", sample_.description));
    Report::comment(concat("plain: our pipeline with codec none; peer: ", peer_->description()));
  }

  Row measure(size_t bytes) {
    const venturiStats_t before = ours_->stats();
    Measurement ours;
    const auto growth = device_bytes_taken_by([&] { ours = time(*ours_, bytes, true); });
    const venturiStats_t after = ours_->stats();
    const u64 handed_over = after.handedOverBytes - before.handedOverBytes;
    const u64 raw = World::total(after.rawBytes - before.rawBytes + handed_over) / ours.calls;
    const u64 wire = World::total(after.wireBytes - before.wireBytes + handed_over) / ours.calls;
    const double ratio = wire == 0 ? 1 : static_cast<double>(raw) / static_cast<double>(wire);
    const Measurement plain = time(*plain_, bytes, true);
    // A peer's reductions round in their own way.
    const Measurement peer = time(*peer_, bytes, !exchange_.reduction);

    const double rate = gbps(bytes, ours.seconds);
    const double bus_factor = exchange_.reduction ? 2.0 * (world_.ranks - 1) / world_.ranks : 1;
    Row row = start_row(settings_, sample_, bytes, workbench_->space());
    row.update({{"ranks", world_.ranks},
                {"link", after.link},
                {"codec", name_of(resolve_options(settings_.options).codec)},
                {"redop", exchange_.reduction ? name_of(*exchange_.reduction) : "none"},
                {"time_us", ours.seconds * 1e6},
                {"gbps", rate},
                {"algbw", rate},
                {"busbw", rate * bus_factor},
                {"ratio", ratio},
                {"raw_bytes", raw},
                {"wire_bytes", wire},
                {"plain_time_us", plain.seconds * 1e6},
                {"plain_gbps", gbps(bytes, plain.seconds)},
                {"peer", peer_->name()},
                {"peer_time_us", peer.seconds * 1e6},
                {"peer_gbps", gbps(bytes, peer.seconds)},
                {"speedup", peer.seconds / ours.seconds},
                {"wrong", ours.wrong + plain.wrong + peer.wrong},
                {"staging_bytes", after.stagingBytes},
                {"gpu_bytes_at_creation", creation_bytes_},
                {"gpu_bytes_in_calls", growth}});
    if (settings_.stages) row.update(measure_stages(bytes, ratio, ours.seconds));
    if (settings_.host_time) row["host_time_us"] = host_seconds(bytes) * 1e6;
    if (settings_.beside_matmul)
      row.update(measure_beside_matmul(bytes, ours.seconds, row["wrong"]));
    return row;
  }

 private:
  /// `send` goes from each even rank to the next one, and `sendrecv` round a ring.
  void choose_roles() {
    const int rank = world_.rank;
    const int ranks = world_.ranks;
    if (settings_.op == Op::allreduce) {
      exchange_.reduction = settings_.reduction;
      for (int other = 0; other < ranks; ++other)
        operands_.push_back(sample_.rotated(other, ranks));
      expected_ = support::reference_reduce(sample_.type, settings_.reduction, operands_);
      return;
    }
    if (settings_.op == Op::sendrecv || (rank % 2 == 0 && rank + 1 < ranks)) {
      exchange_.to = (rank + 1) % ranks;
    }
    if (settings_.op == Op::sendrecv || rank % 2 == 1) {
      exchange_.from = (rank + ranks - 1) % ranks;
      expected_ = sample_.rotated(exchange_.from, ranks);
    }
  }

  std::unique_ptr<Transport> make_peer() {
    const std::string link = ours_->stats().link;
    if (link == "p2p" || link == "shm") return make_copy_peer(*workbench_, world_, link == "p2p");
#if VENTURI_WITH_NCCL
    if (link != "mpi" && workbench_->stream() != nullptr) return make_nccl_peer(*workbench_);
#endif
    return make_mpi_peer(*workbench_, input_.size());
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

  [[nodiscard]] Exchange exchange_of(size_t bytes) const {
    Exchange exchange = exchange_;
    exchange.count = bytes / element_bytes(sample_.type);
    return exchange;
  }

  /// A reduction that was handed over has NCCL's bits, which need only be within rounding.
  [[nodiscard]] u64 count_wrong(size_t bytes, bool handed_over) const {
    if (expected_.empty()) return 0;
    return output_.count_wrong(expected_, bytes, sample_.type, [&](size_t index, u64 bits) {
      return handed_over && exchange_.reduction &&
             support::within_rounding(sample_.type, *exchange_.reduction, operands_, index, bits);
    });
  }

  Measurement time(Transport& transport, size_t bytes, bool check) {
    check = check && !expected_.empty();
    const Exchange exchange = exchange_of(bytes);
    const size_t calls = calls_per_run(bytes);
    const u64 handed_over = transport.handed_over_bytes();
    Measurement measurement;
    measurement.seconds = median_seconds(settings_.runs, [&] {
      if (check) output_.repeat(poison_for(expected_), bytes);
      World::barrier();
      const Deadline stopwatch(0);
      for (size_t call = 0; call < calls; ++call) transport.run(exchange);
      workbench_->finish();
      const double seconds = World::greatest(stopwatch.elapsed_seconds());
      if (check)
        measurement.wrong += count_wrong(bytes, transport.handed_over_bytes() > handed_over);
      measurement.calls += calls;
      return seconds / static_cast<double>(calls);
    });
    measurement.wrong = World::total(measurement.wrong);
    return measurement;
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
    const double link = time(*peer_, sample_.whole_elements(crossed), false).seconds;
    return {{"encode_alone_us", encode * 1e6},
            {"link_alone_us", link * 1e6},
            {"decode_alone_us", decode * 1e6},
            {"over_slowest_stage", seconds / std::max({encode, link, decode})}};
  }

  double host_seconds(size_t bytes) {
    return median_seconds(settings_.runs, [&] {
      World::barrier();
      workbench_->keep_busy(0.1);
      const Deadline stopwatch(0);
      ours_->run(exchange_of(bytes));
      const double seconds = stopwatch.elapsed_seconds();
      workbench_->finish();
      return World::greatest(seconds);
    });
  }

  /// Calls follow each other without a gap, so that the products never have the GPU to themselves.
  Row measure_beside_matmul(size_t bytes, double seconds_alone, u64 wrong) {
    const auto calls = static_cast<int>(std::ceil(1 / seconds_alone));
    double seconds = 0;
    const auto transfer = [&] {
      World::barrier();
      const Deadline stopwatch(0);
      for (int call = 0; call < calls; ++call) ours_->run(exchange_of(bytes));
      workbench_->finish();
      seconds = World::greatest(stopwatch.elapsed_seconds()) / calls;
    };
    if (!expected_.empty()) output_.repeat(poison_for(expected_), bytes);
    const u64 handed_over = ours_->handed_over_bytes();
    double alone = 0;
    double beside = 0;
    if (world_.rank == 0) {
      alone = matmul_tflops_during(0, [] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
      beside = matmul_tflops_during(*settings_.beside_matmul, transfer);
    } else {
      transfer();
    }
    wrong += World::total(count_wrong(bytes, ours_->handed_over_bytes() > handed_over));
    return {{"matmul_alone_tflops", alone},
            {"matmul_beside_tflops", beside},
            {"matmul_keeps", world_.rank == 0 ? beside / alone : 0},
            {"transfer_keeps", seconds_alone / seconds},
            {"wrong", wrong}};
  }

  const Settings& settings_;
  const Sample& sample_;
  const World& world_;
  std::unique_ptr<Workbench> workbench_;
  support::Buffer input_;
  support::Buffer output_;
  Exchange exchange_;
  std::vector<support::Bytes> operands_;  ///< One period of each rank's input to a reduction.
  support::Bytes expected_;  ///< One period of the output, or nothing on a rank without one.
  std::optional<VenturiTransport> ours_;
  std::optional<VenturiTransport> plain_;
  std::unique_ptr<Transport> peer_;
  std::int64_t creation_bytes_ = 0;
};

void summarise(const Row& row) {
  const auto in_mib = [&](const char* field) { return row[field].get<double>() / mib; };
  const auto in_ms = [&](const char* field) { return row[field].get<double>() / 1e3; };
  const double saved = in_mib("raw_bytes") - in_mib("wire_bytes");
  Report::comment(concat(std::fixed, std::setprecision(1), "Bytes saved: ", saved, " MiB of ",
                         in_mib("raw_bytes"), " MiB (", 100 * (1 - 1 / row["ratio"].get<double>()),
                         "%) in each call of the last size"));
  Report::comment(concat(std::fixed, std::setprecision(2), "Time: ", in_ms("time_us"),
                         " ms compressed, ", in_ms("plain_time_us"), " ms uncompressed, ",
                         in_ms("peer_time_us"), " ms by the peer, ",
                         row["peer"].get<std::string>()));
  if (!row.contains("link_alone_us")) return;
  Report::comment(concat(std::fixed, std::setprecision(2), "Each stage alone: encode ",
                         in_ms("encode_alone_us"), " ms, link ", in_ms("link_alone_us"),
                         " ms, decode ", in_ms("decode_alone_us"), " ms"));
}

bool measure_all(const Settings& settings, const Sample& sample, const World& world) {
  const bool speaks = world.rank == 0;
  Report report(speaks ? settings.json_file : "");
  CommBench bench(settings, sample, world);
  if (speaks) bench.introduce();
  Row row;
  bool right = true;
  for (const size_t size : settings.sizes) {
    row = bench.measure(sample.whole_elements(size));
    right = right && row["wrong"] == 0;
    if (speaks) report.add(row);
  }
  if (speaks) {
    summarise(row);
    report.finish();
  }
  return right;
}

}  // namespace

bool run_comm_bench(const Settings& settings, const Sample& sample) {
  const World world;
  if (settings.op == Op::send && world.ranks < 2) {
    World::finalize();
    throw Error(Status::invalid_usage, "send needs two ranks: start it with mpirun -np 2");
  }
  const bool right = measure_all(settings, sample, world);
  World::finalize();
  return right;
}

}  // namespace venturi::bench
