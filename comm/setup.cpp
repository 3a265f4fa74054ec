#include "comm/setup.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "base/limits.hpp"
#include "comm/routing/pace.hpp"
#include "comm/routing/routing.hpp"
#include "comm/routing/staging.hpp"
#include "comm/routing/survey.hpp"
#include "comm/routing/trial/nccl_contest.hpp"
#include "comm/routing/tuning.hpp"
#include "pipeline/transport/ipc/peer_probe.hpp"

namespace venturi {
namespace {

/// All ranks throw it together.
struct FabricFailed : Error {
  explicit FabricFailed(const Error& cause) : Error(cause) {}
};

u64 agree_on_id(Bootstrap& bootstrap) {
  std::random_device source;
  return bootstrap.gather(std::uniform_int_distribution<u64>()(source)).front();
}

class Builder {
 public:
  Builder(Origin& origin, const Options& options, Survey survey, int device)
      : origin_(origin),
        bootstrap_(*origin.bootstrap),
        options_(options),
        survey_(std::move(survey)),
        routing_(choose_routing(survey_.profiles)),
        setup_{{.id = agree_on_id(bootstrap_),
                .options = options,
                .topology = topology_of(survey_.profiles),
                .device = device}} {
    setup_.facts.geometry = {.rank = bootstrap_.rank(),
                             .ranks = bootstrap_.ranks(),
                             .loops = setup_.facts.topology.loops(),
                             .verifies = options.verify};
  }

  Setup build() && {
    setup_.engines.timeline = std::make_unique<Timeline>();
    settle_routing();
    if (routing_.pacing) connect();
    if (!routing_.pacing && !options_.policies.uses_programs_nccl) own_nccl();
    if (bootstrap_.rank() == 0) {
      const Facts& facts = setup_.facts;
      log_line(options_.log, LogLevel::info,
               concat(bootstrap_.ranks(), " ranks",
                      facts.topology.levels() > 1
                          ? concat(" on ", facts.topology.hosts(),
                                   facts.topology.hosts() == 1 ? " host" : " hosts", ", in ",
                                   facts.topology.levels(), " levels: ")
                          : ": ",
                      routing_.describe(), "; chunks of ", facts.geometry.chunk_bytes,
                      " bytes, staging of ", facts.staging_bytes));
    }
    return std::move(setup_);
  }

 private:
  /// A known verdict is looked for first, since with `never` not even UCX has to be opened.
  void settle_routing() {
    std::optional<Finding>& finding = setup_.facts.finding;
    std::shared_ptr<const TrialPlacement> placement;
    note_rate(origin_.measured_gbps);
    if (routing_.needs_trial) {
      placement = std::make_shared<TrialPlacement>(
          bootstrap_, options_, setup_.facts.device, "NCCL " + nccl_release(), routing_.name(),
          concat(own().nccl.max_blocks, ' ', setup_.facts.topology.path_of(bootstrap_.rank())));
      finding = placement->recall();
      if (finding) follow(*finding);
    }
    if (routing_.uses(LinkKind::ucx)) {
      try_ucx(bootstrap_, survey_);
      routing_ = choose_routing(survey_.profiles);
      if (!routing_.needs_trial) finding.reset();
      if (finding) follow(*finding);
    }
    if (routing_.needs_trial) begin_trial(placement);
    if (options_.verdict && routing_.hand_over.verdict == *options_.verdict) {
      finding = Finding{.verdict = *options_.verdict,
                        .subject = decltype(Finding::subject)("beside NCCL"),
                        .source = Finding::Source::option};
    }
    setup_.facts.link_name = routing_.name();
    setup_.facts.reason = routing_.reason;
    setup_.facts.hand_over = routing_.hand_over;
    setup_.facts.small_bytes = routing_.small_bytes;
    if (setup_.trial) setup_.facts.hand_over.verdict = {};
  }

  void follow(const Finding& finding) {
    note_rate(finding.link_gbps);
    routing_.follow(finding.verdict);
  }

  void note_rate(double link_gbps) {
    for (Profile& profile : survey_.profiles) profile.measured_gbps = link_gbps;
  }

  void begin_trial(const std::shared_ptr<const TrialPlacement>& placement) {
    const auto warn = [log = options_.log, rank = bootstrap_.rank()](const TrialFailed& failure) {
      if (rank == 0) log_line(log, LogLevel::warn, concat("NCCL runs all calls: ", failure.what()));
    };
    std::shared_ptr<Trial> trial;
    try {
      trial = std::make_shared<Trial>(bootstrap_, setup_.facts.device,
                                      origin_.programs_nccl ? contest_beside(*origin_.programs_nccl)
                                                            : contest_with(own_nccl()));
    } catch (const TrialFailed& failure) {
      warn(failure);
      return routing_.follow(Verdict::from(Verdict::never));
    }
    note_rate(trial->link_gbps());
    setup_.engines.trial_memory = trial->memory();
    setup_.trial = [bootstrap = origin_.bootstrap, placement, trial, warn,
                    must_run =
                        options_.deterministic](Communicator& ours) -> std::optional<Finding> {
      try {
        return placement->keep(trial->run(ours));
      } catch (const TrialFailed& failure) {
        if (must_run) throw;
        warn(failure);
        return std::nullopt;
      }
    };
  }

  NcclCommunicator& own_nccl() {
    std::unique_ptr<NcclCommunicator>& nccl = setup_.engines.nccl;
    if (!nccl) nccl = make_nccl_communicator(bootstrap_, options_.timeout_seconds);
    return *nccl;
  }

  /// A communicator keeps history only if each of its ranks has a budget.
  [[nodiscard]] std::optional<engine::HistorySettings> own_history() const {
    const Profiles profiles = survey_.profiles;
    if (routing_.pacing != Pacing::device || profiles.size() == 1) return std::nullopt;
    const bool is_served = profiles.size() <= most_ranks_with_history;
    if (!is_served || !all_have_history(profiles)) {
      if (options_.history_bytes > 0) {
        log_line(
            options_.log, LogLevel::warn,
            concat("a communicator keeps no history, since ",
                   is_served ? "not all its ranks have VENTURI_HISTORY_BYTES"
                             : concat("it has more than ", most_ranks_with_history, " ranks")));
      }
      return is_served && options_.counts_repeats ? std::optional(engine::HistorySettings{})
                                                  : std::nullopt;
    }
    std::set<decltype(DeviceIdentity::uuid)> gpus;
    for (const Profile& other : profiles) {
      if (other.host == own().host && other.process == own().process)
        gpus.insert(other.gpu.value_or(DeviceIdentity{}).uuid);
    }
    return engine::HistorySettings{options_.history_bytes, gpus.size(),
                                   options_.history_memory == HistoryPlace::host};
  }

  void add_history(const engine::HistorySettings& history) {
    setup_.engines.connections->add_history(history, setup_.facts.device);
    setup_.least_bytes_for_history = history.budget_bytes > 0 || routing_.uses(LinkKind::ucx)
                                         ? 0
                                         : tuning::least_surveyed_bytes_within_host;
  }

  [[nodiscard]] const Profile& own() const {
    return survey_.profiles[static_cast<size_t>(bootstrap_.rank())];
  }

  void prepare_hand_overs() {
    if (routing_.hand_over.everything) own_nccl();
    if (routing_.small_bytes > 0)
      own_nccl().prepare_handovers(routing_.small_bytes, options_.timeout_seconds);
  }

  [[nodiscard]] UcxRoutes find_ucx_routes() const {
    if (!routing_.uses(LinkKind::ucx)) return {};
    return connect_by_ucx(
        bootstrap_, peers_on(LinkKind::ucx, routing_, survey_.profiles, bootstrap_.rank()),
        own().host, own().gpu, ucx_stripes(survey_.profiles), options_.timeout_seconds);
  }

  /// Runs a collective step that opens ucx's connections, or registers its rings.
  void on_fabric(const std::function<void()>& step) const {
    try {
      step();
    } catch (const Error& error) {
      if (error.status() != Status::system_error ||
          dynamic_cast<const PeerWritesLost*>(&error) != nullptr || !routing_.uses(LinkKind::ucx) ||
          !is_on_fabric(survey_.profiles))
        throw;
      throw FabricFailed(error);
    }
  }

  void connect() {
    Facts& facts = setup_.facts;
    Engines& engines = setup_.engines;
    const int rank = bootstrap_.rank();
    const bool is_resident = routing_.pacing == Pacing::device && facts.device != no_device;
    const std::optional<engine::HistorySettings> history = own_history();
    const Needs needs = needs_of(routing_, survey_.profiles, rank, history);
    if (!joins_all_pairs(routing_, survey_.profiles))
      facts.neighbours = peers_of(routing_, survey_.profiles, rank);
    const std::vector<Needs> all_needs = bootstrap_.gather(needs);
    UcxRoutes ucx;
    on_fabric([&] { ucx = find_ucx_routes(); });
    const size_t stripes = ucx.routes.empty() ? 0 : ucx.routes.front().paths.size();
    facts.geometry =
        geometry_for(facts.geometry, routing_, survey_.profiles, all_needs, ucx.interfaces);
    facts.shortfall = shortfall_of(routing_, survey_.profiles, facts.geometry);
    if (routing_.pacing == Pacing::device && !options_.policies.uses_programs_nccl)
      prepare_hand_overs();
    engine::SmLimits sms;
    bootstrap_.together([&] {
      if (facts.device == no_device) return;
      const size_t available = multiprocessor_count(facts.device);
      // Launched step by step, encoding and decoding share the GPU.
      sms = is_resident ? choose_sm_limits(routing_, survey_.profiles, rank, available)
                        : engine::SmLimits{available / 2};
    });
    const std::vector<Route> routes = routes_from(routing_, survey_.profiles, rank, sms.light);
    on_fabric([&] {
      engines.connections = std::make_unique<engine::Connections>(
          facts.geometry, options_, routes,
          TransportSettings{bootstrap_, *engines.timeline, facts.device, options_.timeout_seconds,
                            backlog_limits(survey_.profiles), &ucx,
                            routing_.uses(LinkKind::nccl) ? &own_nccl() : nullptr,
                            origin_.make_mpi_link});
    });
    if (routing_.uses(LinkKind::mpi)) engines.split_mpi = origin_.split_mpi;
    facts.staging_bytes = needs.staging_bytes(facts.geometry);
    bootstrap_.together([&] {
      if (history) add_history(*history);
      if (is_resident) {
        engines.resident = engine::make_resident_executor(*engines.connections, sms);
      } else {
        engines.polled = std::make_unique<engine::PolledExecutor>(
            *engines.connections, engine::make_worker(engines.connections->frame_space(),
                                                      facts.geometry, *engines.timeline));
      }
    });
    if (routing_.pacing == Pacing::device) log_links(routes, sms, stripes);
  }

  void log_links(std::span<const Route> routes, engine::SmLimits sms, size_t stripes) const {
    const int rank = bootstrap_.rank();
    std::string line =
        concat("rank ", rank,
               sms.light == 0 ? " works on its CPU"
                              : concat(" takes at most ", sms.light, " SMs (", sms.heavy,
                                       " to reduce, or for other data than 8- and 16-bit floats)"));
    for (int peer = 0; const Route& route : routes) {
      if (peer != rank && route.link != LinkKind::automatic)
        line += concat(", ", name_of(route.link), " to ", peer);
      ++peer;
    }
    if (stripes > 0) line += concat("; ucx threads for each direction: ", stripes);
    log_line(options_.log, LogLevel::info, line);
  }

  Origin& origin_;
  Bootstrap& bootstrap_;
  const Options& options_;
  Survey survey_;
  Routing routing_;
  Setup setup_;
};

DeviceSearch choose_device(const Options& options, const Origin& origin) {
  DeviceSearch search = usable_devices(options);
  if (options.policies.uses_programs_nccl && origin.device != no_device &&
      search.current == no_device) {
    throw Error(Status::cuda_error, "Venturi's CUDA runtime cannot start: ", search.why_none);
  }
  if (origin.device == no_device && search.current != no_device) {
    return {.why_none = "the communicator that it was split from has no GPU"};
  }
  if (origin.device && options.memory != MemoryUse::host) search.current = *origin.device;
  return search;
}

}  // namespace

Setup set_up(const MakeOrigin& make_origin, const std::function<Options()>& read_options) {
  // A rank with bad options still meets the others, or they would wait for it.
  Options options;
  std::exception_ptr bad_options;
  try {
    options = read_options();
  } catch (const Error&) {
    bad_options = std::current_exception();
  }
  Origin origin = make_origin(options.timeout_seconds);
  Bootstrap& bootstrap = *origin.bootstrap;
  if (bootstrap.rank() == 0) warn_of_unknown_variables(options.log);
  check_same_versions(bootstrap);

  NcclSettings nccl;
  DeviceSearch gpu;
  std::optional<DeviceScope> scope;
  bootstrap.together([&] {
    if (bad_options) std::rethrow_exception(bad_options);
    // Without, what a rank reads of its host would pass for absent.
    require_descriptors(4, "creating a communicator");
    if (origin.read_nccl_settings) nccl = origin.read_nccl_settings();
    gpu = choose_device(options, origin);
    scope.emplace(gpu.current);
  });
  // Each of the two can fail only once.
  for (Obstacle no_fabric;;) {
    try {
      Survey survey = survey_ranks(bootstrap, options, nccl, gpu, origin.make_mpi_link != nullptr);
      if (!no_fabric.str().empty()) survey.profiles.front().why_no_ucx = no_fabric;
      return Builder(origin, options, std::move(survey), gpu.current).build();
    } catch (const PeerWritesLost& error) {
      if (options.link != LinkKind::automatic) throw;
      if (bootstrap.rank() == 0)
        log_line(options.log, LogLevel::warn, concat("p2p is not used: ", error.what()));
      nccl.peer_access_within.reset();
    } catch (const FabricFailed& error) {
      if (options.link != LinkKind::automatic) throw;
      no_fabric = Obstacle(error.what());
    }
  }
}

}  // namespace venturi
