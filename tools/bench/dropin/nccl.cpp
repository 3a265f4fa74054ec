// Compares the NCCL drop-in with the stock library. It needs no launcher but one that sets the rank
// and the size as Open MPI's does.
#include <CLI/CLI.hpp>
#include <fstream>

#include "base/cuda.hpp"
#include "base/memory.hpp"
#include "base/options.hpp"
#include "base/parse.hpp"
#include "base/waiting.hpp"
#include "pipeline/transport/nccl/library.hpp"
#include "tools/bench/dropin/comparison.hpp"

namespace venturi::bench {
namespace {

/// The drop-in's function, or the stock library's.
#define CALL(ours, name, ...) check_nccl(((ours) ? ::name : nccl().name)(__VA_ARGS__), #name)

struct Settings {
  std::string id_file;
  std::string data;
  std::string least = "1K";
  std::string most = "64M";
  bool only_tensors = false;
  std::vector<std::string> parts;
};

class NcclBench {
 public:
  explicit NcclBench(const Settings& settings)
      : settings_(settings),
        most_bytes_(parse_bytes("--most", settings.most)),
        input_(MemorySpace::device, most_bytes_),
        output_(MemorySpace::device, most_bytes_),
        comparison_{[this](double own) { return most_of_all(own); }, rank_ == 0} {
    CALL(false, ncclCommInitRank, &control_, ranks_, first_id(), rank_);
    timed_ = create(true);
    fill(settings.data);
  }

  void run(const std::string& part) {
    if (part == "sizes") compare_sizes();
    if (part == "ping-pong") compare_ping_pong();
    if (part == "busy") compare_cores();
    if (part == "trial") time_trial();
    if (part == "communicators") compare_communicators();
    if (part == "idle") compare_idling();
  }

 private:
  [[nodiscard]] ncclUniqueId first_id() const {
    ncclUniqueId id{};
    if (rank_ == 0) {
      CALL(false, ncclGetUniqueId, &id);
      std::ofstream(settings_.id_file).write(id.internal, sizeof(id));
    }
    for (const Deadline deadline(60);
         !std::ifstream(settings_.id_file).read(id.internal, sizeof(id)); deadline.pause()) {
      if (deadline.expired()) throw Error(Status::remote_error, "rank 0 wrote no id");
    }
    return id;
  }

  ncclComm_t create(bool ours) {
    auto* const id = reinterpret_cast<ncclUniqueId*>(scratch_.data());
    if (rank_ == 0) CALL(false, ncclGetUniqueId, id);
    CALL(false, ncclBroadcast, id, id, sizeof(*id), ncclChar, 0, control_, stream());
    synchronise();
    ncclComm_t made = nullptr;
    CALL(ours, ncclCommInitRank, &made, ranks_, *id, rank_);
    return made;
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  void synchronise() const { VENTURI_CUDA(cudaStreamSynchronize(stream())); }

  double most_of_all(double own) {
    store(scratch_.data(), own);
    CALL(false, ncclAllReduce, scratch_.data(), scratch_.data(), 1, ncclDouble, ncclMax, control_,
         stream());
    synchronise();
    return load<double>(scratch_.data());
  }

  void fill(const std::string& path) {
    copy_memory(MemorySpace::device, input_.data(), repeated_data(path, most_bytes_, rank_).data(),
                most_bytes_);
  }

  void call(bool ours, std::string_view name, size_t bytes, ncclComm_t comm) {
    const size_t count = bytes / 2;
    const size_t each = count / static_cast<size_t>(ranks_);
    const u8* in = input_.data();
    u8* out = output_.data();
    const ncclDataType_t type = ncclBfloat16;
    if (name == "allreduce")
      return CALL(ours, ncclAllReduce, in, out, count, type, ncclSum, comm, stream());
    if (name == "allgather") return CALL(ours, ncclAllGather, in, out, each, type, comm, stream());
    if (name == "broadcast")
      return CALL(ours, ncclBroadcast, in, out, count, type, 0, comm, stream());
    const bool is_ring = name == "ring";
    (ours ? ::ncclGroupStart : nccl().ncclGroupStart)();
    for (int step = is_ring ? 1 : 0; step < (is_ring ? 2 : ranks_); ++step) {
      const size_t at = is_ring ? 0 : 2 * each * static_cast<size_t>(step);
      CALL(ours, ncclSend, in + at, is_ring ? count : each, type, (rank_ + step) % ranks_, comm,
           stream());
      CALL(ours, ncclRecv, out + at, is_ring ? count : each, type, (rank_ + ranks_ - step) % ranks_,
           comm, stream());
    }
    check_nccl((ours ? ::ncclGroupEnd : nccl().ncclGroupEnd)(), "ncclGroupEnd");
  }

  void repeat(bool ours, std::string_view name, size_t bytes, size_t repeats) {
    for (size_t i = 0; i < repeats; ++i) call(ours, name, bytes, timed_);
    synchronise();
  }

  void compare_sizes() {
    constexpr std::array names = {"allreduce", "allgather", "alltoall", "broadcast", "ring"};
    for (const char* name : names) repeat(false, name, kib, 1);  // NCCL connects.
    for (const bool is_random : {false, true}) {
      if (is_random && settings_.only_tensors) break;
      fill(is_random ? "" : settings_.data);
      for (const char* name : names) {
        for (size_t bytes = parse_bytes("--least", settings_.least); bytes <= most_bytes_;
             bytes *= 4) {
          comparison_.compare(
              concat(is_random ? "random " : "tensor ", name, ' ', size_to_text(bytes)),
              [&](bool ours, size_t repeats) { repeat(ours, name, bytes, repeats); });
        }
      }
    }
    fill(settings_.data);
  }

  /// `calls` as a graph. It is never destroyed.
  cudaGraphExec_t capture(const std::function<void()>& calls) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t launchable = nullptr;
    VENTURI_CUDA(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal));
    calls();
    VENTURI_CUDA(cudaStreamEndCapture(stream(), &graph));
    VENTURI_CUDA(cudaGraphInstantiate(&launchable, graph, 0));
    return launchable;
  }

  void there_and_back(bool ours, size_t bytes) {
    for (const int sender : {0, 1}) {
      if (rank_ == sender)
        CALL(ours, ncclSend, input_.data(), bytes / 2, ncclBfloat16, 1 - sender, timed_, stream());
      if (rank_ == 1 - sender)
        CALL(ours, ncclRecv, output_.data(), bytes / 2, ncclBfloat16, sender, timed_, stream());
    }
  }

  /// The graphs come last, since they slow NCCL's other calls.
  void compare_ping_pong() {
    constexpr std::array sizes = {8 * kib, 256 * kib, 4 * mib};
    for (const size_t bytes : sizes) {
      comparison_.compare("tensor ping-pong " + size_to_text(bytes),
                          [&](bool ours, size_t repeats) {
                            for (size_t i = 0; i < repeats; ++i) there_and_back(ours, bytes);
                            synchronise();
                          });
    }
    for (const size_t bytes : sizes) {
      const std::array graphs = {capture([&] { there_and_back(false, bytes); }),
                                 capture([&] { there_and_back(true, bytes); })};
      comparison_.compare("tensor replayed-ping-pong " + size_to_text(bytes),
                          [&](bool ours, size_t repeats) {
                            for (size_t i = 0; i < repeats; ++i)
                              VENTURI_CUDA(cudaGraphLaunch(graphs.at(ours ? 1 : 0), stream()));
                            synchronise();
                          });
    }
  }

  void print_cores(const char* name, bool ours, const std::function<void()>& step) {
    const Usage before = Usage::now();
    step();
    const Usage used = Usage::now().since(before);
    comparison_.print(concat(name, ours ? " ours" : " stock",
                             "\tcores=", most_of_all(used.cpu_seconds / used.seconds)));
  }

  void compare_cores() {
    for (const bool ours : {false, true})
      print_cores("busy", ours, [&] { repeat(ours, "allreduce", most_bytes_, 8); });
  }

  void time_trial() {
    const std::string folder = settings_.id_file + ".cache";
    setenv("XDG_CACHE_HOME", folder.c_str(), 1);
    for (const char* placement : {"new", "known"}) {
      const Deadline watch(0);
      create(true);
      comparison_.print(
          concat("creation ", placement, "\tms=", 1e3 * most_of_all(watch.elapsed_seconds())));
    }
  }

  /// Each is used, since NCCL connects and allocates only then.
  void compare_communicators() {
    constexpr int count = 8;
    for (const bool ours : {false, true}) {
      const Usage before = Usage::now();
      for (int i = 0; i < count; ++i) call(ours, "allreduce", 4 * mib, create(ours)), synchronise();
      const Usage each = Usage::now().since(before, count);
      comparison_.print(concat("communicator ", ours ? "ours" : "stock",
                               "\tms=", 1e3 * each.seconds, "\tresident_mib=", each.resident_mib,
                               "\tthreads=", each.threads, "\tdescriptors=", each.descriptors));
    }
  }

  void compare_idling() {
    constexpr int count = 32;
    for (const bool ours : {false, true}) {
      for (int i = 0; i < count; ++i) {
        ncclComm_t comm = create(ours);
        VENTURI_CUDA(
            cudaGraphLaunch(capture([&] { call(ours, "allreduce", 4 * mib, comm); }), stream()));
        synchronise();
      }
      print_cores("idle", ours, [] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
    }
  }

  const Settings& settings_;
  int rank_ = std::stoi(variable("OMPI_COMM_WORLD_RANK"));
  int ranks_ = std::stoi(variable("OMPI_COMM_WORLD_SIZE"));
  size_t most_bytes_;
  Block input_;
  Block output_;
  Block scratch_{MemorySpace::pinned, kib};
  Stream stream_ = make_stream();
  Comparison comparison_;
  ncclComm_t control_ = nullptr;
  /// Both sides use it, since two of NCCL's communicators can differ by a third in speed.
  ncclComm_t timed_ = nullptr;
};

}  // namespace
}  // namespace venturi::bench

int main(int argc, char** argv) try {
  using namespace venturi::bench;
  Settings settings;
  CLI::App app("Compares the NCCL drop-in with the stock library. Start it under `venturi run`.");
  app.add_option("--id-file", settings.id_file, "A new file, where the ranks meet")->required();
  app.add_option("--data", settings.data, "A raw array of bf16")->required();
  app.add_option("--least", settings.least, "The smallest size");
  app.add_option("--most", settings.most, "The largest size, at least 4M");
  app.add_flag("--only-tensors", settings.only_tensors, "Leave random bytes out");
  app.add_option("parts", settings.parts)
      ->required()
      ->check(CLI::IsMember({"sizes", "ping-pong", "busy", "trial", "communicators", "idle"}));
  CLI11_PARSE(app, argc, argv);
  // Where ranks outnumber half the cores, spinning would starve NCCL's proxy threads.
  VENTURI_CUDA(cudaSetDeviceFlags(cudaDeviceScheduleYield));
  NcclBench bench(settings);
  for (const std::string& part : settings.parts) bench.run(part);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
