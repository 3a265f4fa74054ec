// One run of the generated NCCL programs. It knows nothing of Venturi; nccl.sh starts it with and
// without `venturi run`, and documents its options.
#include <mpi.h>

#include <algorithm>
#include <iostream>

#include "base/options.hpp"
#include "base/parse.hpp"
#include "tests/differential/nccl_generate.hpp"
#include "tests/differential/nccl_journal.hpp"
#include "tests/differential/nccl_runner.hpp"

namespace venturi::differential {
namespace {

constexpr int bad_usage = 2;
constexpr int skipped = 77;
constexpr double opening_seconds = 60;  ///< Starting CUDA and NCCL can take long.

enum class Task : u8 { run, print, list };

struct Arguments {
  Task task = Task::run;
  Settings settings;
  std::vector<u64> seeds;
  double timeout_seconds = 20;
  std::filesystem::path journals;
  std::filesystem::path stock_journals;  ///< Empty in the stock library's run.
};

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

void parse_option(const std::string& name, const std::string& value, Arguments& arguments) {
  const auto choice = [&](std::initializer_list<std::string_view> choices) {
    return parse_choice(name, value, choices);
  };
  Settings& settings = arguments.settings;
  if (name == "--task") {
    arguments.task = static_cast<Task>(choice({"run", "print", "list"}));
  } else if (name == "--ranks") {
    settings.ranks = 2 + static_cast<int>(choice({"2", "3", "4"}));
  } else if (name == "--memory") {
    settings.on_device = choice({"host", "device"}) == 1;
  } else if (name == "--capacity") {
    settings.on_sockets = choice({"sockets", "within-host"}) == 0;
  } else if (name == "--history") {
    settings.repeats = value != "0";
  } else if (name == "--without") {
    for (const std::string& item : split_at_commas(value))
      settings.left_out.set(parse_choice(name, item, feature_names));
  } else if (name == "--seeds") {
    for (const std::string& item : split_at_commas(value))
      arguments.seeds.push_back(parse_count(name, item));
  } else if (name == "--timeout") {
    arguments.timeout_seconds = parse_seconds(name, value);
  } else if (name == "--journals") {
    arguments.journals = value;
  } else if (name == "--stock-journals") {
    arguments.stock_journals = value;
  } else {
    throw Error(Status::invalid_argument, "unknown option ", name);
  }
}

Arguments parse(std::span<char*> words) {
  Arguments arguments;
  if (words.size() % 2 != 0) throw Error(Status::invalid_argument, words.back(), " needs a value");
  for (size_t index = 0; index < words.size(); index += 2)
    parse_option(words[index], words[index + 1], arguments);
  return arguments;
}

std::vector<u64> hosts_of_ranks(int ranks) {
  const u64 own = std::hash<std::string>{}(variable("VENTURI_HOSTID"));
  std::vector<u64> hosts(ranks);
  PMPI_Allgather(&own, 1, MPI_UINT64_T, hosts.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD);
  return hosts;
}

class Job {
 public:
  Job(const Arguments& arguments, int rank)
      : arguments_(arguments),
        rank_(rank),
        programs_(generate_all(arguments)),
        journal_(arguments.journals, rank),
        watchdog_(std::max(arguments.timeout_seconds, opening_seconds), arguments.journals / "stop",
                  {[this](const std::string& text) { journal_.fault(text); },
                   [this] {
                     if (runner_) runner_->abort_all();
                   }}) {}

  void run(int device) {
    try {
      journal_.begin("opening");
      set_up(device);
      for (const auto& [name, program] : programs_) run_one(name, program);
    } catch (const std::exception& error) {
      watchdog_.fail(0, error.what());
    }
  }

 private:
  using Programs = std::vector<std::pair<std::string, Program>>;

  static Programs generate_all(const Arguments& arguments) {
    Programs programs = {{"opening", opening(arguments.settings)}};
    for (const u64 seed : arguments.seeds)
      programs.emplace_back(concat(seed), generate(seed, arguments.settings));
    programs.emplace_back("closing", closing(arguments.settings));
    return programs;
  }

  void set_up(int device) {
    watchdog_.enter(0, [] { return "setting up"; });
    if (device != no_gpu) VENTURI_CUDA(cudaSetDevice(device));
    if (!arguments_.stock_journals.empty())
      stock_ = Journal::read(arguments_.stock_journals, rank_);
    size_t arena_bytes = 1;
    for (const auto& [name, program] : programs_)
      arena_bytes = std::max(arena_bytes, program.arena_bytes);
    runner_.emplace(rank_, device, arena_bytes, hosts_of_ranks(arguments_.settings.ranks),
                    watchdog_);
  }

  void run_one(const std::string& name, const Program& program) {
    journal_.begin(name);
    Results results{std::hash<std::string>{}(describe(program))};
    const Digests* stock = nullptr;
    if (!arguments_.stock_journals.empty() && !program.operations.empty()) {
      if (stock_[name].fingerprint != results.fingerprint)
        throw Error(Status::invalid_usage, "the stored stock run is of another program");
      stock = &stock_[name].digests;
    }
    const std::string wrong = runner_->run(program, stock, results.digests);
    if (!wrong.empty()) journal_.fault(wrong);
    journal_.end(results);
    watchdog_.enter(0, [] { return "the wait for the other ranks, having finished"; });
    barrier();
    watchdog_.set_limit(arguments_.timeout_seconds);
  }

  const Arguments& arguments_;
  int rank_;
  Programs programs_;
  std::map<std::string, Results> stock_;
  Journal journal_;
  std::optional<Runner> runner_;
  Watchdog watchdog_;
};

int run_job(const Arguments& arguments) {
  int devices = 0;
  if (arguments.settings.on_device && (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0))
    return skipped;
  int threading = 0;
  int rank = 0;
  int ranks = 0;
  PMPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != arguments.settings.ranks)
    throw Error(Status::invalid_usage, "--ranks is not the job's ", ranks);
  Job(arguments, rank).run(devices > 0 ? rank % devices : no_gpu);
  PMPI_Finalize();
  return 0;
}

void show(const Arguments& arguments) {
  for (const u64 seed : arguments.seeds) {
    const Program program = generate(seed, arguments.settings);
    if (arguments.task == Task::print) {
      std::cout << describe(program);
    } else {
      std::cout << seed << ": " << program.operations.size() << " operations"
                << demands_of(program, arguments.settings) << '\n';
    }
  }
}

}  // namespace
}  // namespace venturi::differential

int main(int argc, char** argv) {
  using namespace venturi::differential;
  try {
    const Arguments arguments = parse(std::span(argv, argc).subspan(1));
    if (arguments.task == Task::run) return run_job(arguments);
    show(arguments);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return bad_usage;
  }
}
