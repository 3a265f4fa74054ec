#include "tools/info/command.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "codec/catalog.hpp"
#include "comm/communicator.hpp"
#include "comm/routing/survey.hpp"
#include "comm/routing/trial/cache.hpp"
#include "tools/info/links.hpp"
#include "tools/info/machine.hpp"
#include "tools/support/mpi.hpp"

namespace venturi::info {
namespace {

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// A host's ranks take its GPUs in turn, as most programs' do.
DeviceSearch choose_gpu(const Options& options, int rank_in_host) {
  DeviceSearch gpus = usable_devices(options);
  if (gpus.count > 0) gpus.current = rank_in_host % gpus.count;
  return gpus;
}

/// Collective. Each host is described by its first rank.
std::string describe_hosts(Bootstrap& ranks) {
  const std::vector<u64> hosts = ranks.gather(host_of(read_surroundings()));
  const auto own = hosts.begin() + ranks.rank();
  const bool is_first = std::find(hosts.begin(), own, *own) == own;
  using Description = FixedText<8 * kib>;
  const auto descriptions = ranks.gather(Description(
      is_first ? concat(host_name(), ", as rank ", ranks.rank(), " sees it\n", describe_machine())
               : ""));
  std::string text;
  int host = 0;
  for (const Description& description : descriptions) {
    if (!description.str().empty())
      text += concat("Host ", host++, " is ", description.str(), '\n');
  }
  return text;
}

std::string describe_cache() {
  constexpr size_t most = 10;
  const std::vector<Finding> findings = kept_findings();
  std::string text = concat("Verdicts in '", cache_folder().string(), "': ", findings.size(),
                            findings.size() > most ? ", of which these are the newest\n" : "\n");
  for (size_t i = 0; i < std::min(most, findings.size()); ++i) text += findings[i].describe("  ");
  return text;
}

/// Collective. It creates a communicator, and so holds a trial unless the verdict is known.
std::string describe_verdict(const std::shared_ptr<Bootstrap>& ranks, const Options& options,
                             int device) {
  const auto make_origin = [&](double /*timeout_seconds*/) {
    return Origin{.bootstrap = ranks, .device = device};
  };
  Communicator communicator(make_origin, [&] { return options; });
  const std::optional<Finding> finding = communicator.finding();
  communicator.close();
  return finding ? finding->describe("  ") : "";
}

/// Collective, and throws on all ranks or on none. It chooses as creation does.
void report(const std::shared_ptr<Bootstrap>& job, int rank_in_host) {
  Bootstrap& ranks = *job;
  const auto print = [&](const std::string& text) {
    if (ranks.rank() == 0) std::cout << text << std::flush;
  };
  check_same_versions(ranks);
  print(describe_hosts(ranks));

  Options options;
  ranks.together([&] { options = resolve_options({}); });
  if (ranks.rank() == 0) warn_of_unknown_variables(options.log);
  print(describe_cache());
  if (ranks.ranks() == 1)
    return print("Under mpirun, this also shows the link of each pair of ranks.\n");
  const DeviceSearch gpu = choose_gpu(options, rank_in_host);
  Survey survey = survey_ranks(ranks, options, {}, gpu, true);
  try_ucx(ranks, survey);
  const Routing routing = choose_routing(survey.profiles);
  print(describe_links(routing, survey.profiles));
  if (routing.needs_trial) print(describe_verdict(job, options, gpu.current));
}

class OneRank final : public Bootstrap {
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override {
    std::memcpy(all, mine, bytes_each);
  }
};

void run() {
  const support::Mpi* mpi = nullptr;
  try {
    mpi = &support::mpi();
  } catch (const Error&) {
    return report(std::make_shared<OneRank>(), 0);  // It says why there is no MPI.
  }
  const int rank_in_host = mpi->start();
  const std::shared_ptr<Bootstrap> job = mpi->split(0);
  try {
    report(job, rank_in_host);
  } catch (const Error&) {
    mpi->finalize();
    if (job->rank() == 0) throw;
    return;
  }
  mpi->finalize();
}

}  // namespace

void add_command(CLI::App& app) {
  app.add_subcommand("info", "Show the GPUs and libraries found, and under mpirun the links")
      ->callback(run);
}

}  // namespace venturi::info
