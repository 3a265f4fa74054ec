#include "comm/setup.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "base/limits.hpp"
#include "comm/routing/pace.hpp"
#include "comm/routing/routing.hpp"
#include "comm/routing/survey.hpp"
#include "comm/routing/trial/nccl_contest.hpp"
#include "comm/routing/tuning.hpp"
#include "pipeline/transport/ipc/peer_probe.hpp"

namespace venturi {
namespace {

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
                             .has_loops = setup_.facts.topology.has_two_levels(),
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
                      facts.topology.has_two_levels()
                          ? concat(" on ", facts.topology.hosts().size(), " hosts, in two levels: ")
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
          concat(survey_.profiles[static_cast<size_t>(bootstrap_.rank())].nccl.max_blocks));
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

  [[nodiscard]] bool may_have_history() const {
    return routing_.pacing == Pacing::device && survey_.profiles.size() > 1;
  }

  /// A communicator keeps history only if each of its ranks has a budget.
  [[nodiscard]] std::optional<engine::HistorySettings> history_of(const Profile& own) const {
    if (!may_have_history()) return std::nullopt;
    const auto has_budget = [](const Profile& p) { return p.options.history_bytes > 0; };
    if (!std::ranges::all_of(survey_.profiles, has_budget))
      return own.options.counts_repeats ? std::optional(engine::HistorySettings{}) : std::nullopt;
    std::set<decltype(DeviceIdentity::uuid)> gpus;
    for (const Profile& other : survey_.profiles) {
      if (other.host == own.host && other.process == own.process)
        gpus.insert(other.gpu.value_or(DeviceIdentity{}).uuid);
    }
    return engine::HistorySettings{own.options.history_bytes, gpus.size(),
                                   own.options.history_memory == HistoryPlace::host};
  }

  [[nodiscard]] size_t history_staging(const Profile& of) const {
    const std::optional<engine::HistorySettings> history = history_of(of);
    return history ? engine::HistoryMemory::bytes_for(*history, bootstrap_.ranks()) : 0;
  }

  void add_history() {
    const auto rank = static_cast<size_t>(bootstrap_.rank());
    const std::optional<engine::HistorySettings> history = history_of(survey_.profiles[rank]);
    if (options_.history_bytes > 0 && may_have_history() &&
        (!history || history->budget_bytes == 0)) {
      log_line(
          options_.log, LogLevel::warn,
          "a communicator keeps no history, since not all its ranks have VENTURI_HISTORY_BYTES");
    }
    if (!history) return;
    setup_.engines.connections->add_history(*history, setup_.facts.device);
    setup_.facts.staging_bytes += history_staging(survey_.profiles[rank]);
  }

  /// Slots are the same size everywhere, so the rank that needs the most decides.
  void fit(size_t interfaces) {
    Geometry& geometry = setup_.facts.geometry;
    const bool is_host_paced = routing_.pacing == Pacing::host;
    geometry.has_frames_apart = is_host_paced;
    size_t mailboxes = 0;
    for (int rank = 0; rank < (is_host_paced ? 1 : geometry.ranks); ++rank)
      mailboxes = std::max(mailboxes, engine::mailboxes_needed(routes_of(rank, 0), rank));
    if (!is_host_paced)
      geometry.least_searched_bytes = least_searched_bytes(routing_, survey_.profiles);
    if (options_.policies.buffers_like_nccl &&
        (routing_.uses(LinkKind::p2p) || routing_.uses(LinkKind::shm)))
      geometry.slots = nccl_steps;
    const bool any_gpu =
        std::ranges::any_of(survey_.profiles, [](const Profile& p) { return p.gpu.has_value(); });
    const size_t chunk = options_.chunk_bytes != 0
                             ? options_.chunk_bytes
                             : default_chunk_bytes(routing_, survey_.profiles, interfaces);
    size_t history = 0;
    for (const Profile& profile : survey_.profiles)
      history = std::max(history, history_staging(profile));
    const Footprint footprint = [&](const Geometry& tried) {
      return engine::footprint(tried, mailboxes, any_gpu) + history;
    };
    geometry = fit_geometry(geometry, chunk, options_.staging_bytes, footprint);
    if (options_.chunk_bytes == 0 && has_only_pcie(routing_, survey_.profiles)) {
      geometry = split_slots(geometry, tuning::pcie_chunk_bytes, options_.staging_bytes, footprint);
    }
  }

  void prepare_hand_overs() {
    if (routing_.hand_over.everything) own_nccl();
    if (routing_.small_bytes > 0)
      own_nccl().prepare_handovers(routing_.small_bytes, options_.timeout_seconds);
  }

  [[nodiscard]] UcxRoutes find_ucx_routes() const {
    if (!routing_.uses(LinkKind::ucx)) return {};
    const auto rank = static_cast<size_t>(bootstrap_.rank());
    std::vector<int> peers;
    for (size_t peer = 0; peer < survey_.profiles.size(); ++peer) {
      if (peer != rank && routing_.between(rank, peer) == LinkKind::ucx)
        peers.push_back(static_cast<int>(peer));
    }
    return connect_by_ucx(bootstrap_, peers, survey_.profiles[rank].host,
                          ucx_stripes(survey_.profiles), options_.timeout_seconds);
  }

  void connect() {
    Facts& facts = setup_.facts;
    Engines& engines = setup_.engines;
    const int rank = bootstrap_.rank();
    const bool is_resident = routing_.pacing == Pacing::device && facts.device != no_device;
    UcxRoutes ucx = find_ucx_routes();
    const size_t stripes = ucx.routes.empty() ? 0 : ucx.routes.front().paths.size();
    fit(ucx.interfaces);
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
    const std::vector<Route> routes = routes_of(rank, sms.light);
    engines.connections = std::make_unique<engine::Connections>(
        facts.geometry, options_, routes,
        TransportSettings{bootstrap_, *engines.timeline, facts.device, options_.timeout_seconds,
                          backlog_limits(survey_.profiles), &ucx,
                          routing_.uses(LinkKind::nccl) ? &own_nccl() : nullptr,
                          origin_.make_mpi_link});
    if (routing_.uses(LinkKind::mpi)) engines.split_mpi = origin_.split_mpi;
    facts.staging_bytes = engine::footprint(facts.geometry, engine::mailboxes_needed(routes, rank),
                                            facts.device != no_device);
    bootstrap_.together([&] {
      add_history();
      if (is_resident) {
        engines.resident = engine::make_resident_executor(*engines.connections, sms);
      } else {
        engines.polled = std::make_unique<engine::PolledExecutor>(
            *engines.connections, engine::make_worker(engines.connections->frame_space(),
                                                      facts.geometry, *engines.timeline));
      }
    });
    if (routing_.pacing == Pacing::device) log_links(sms, stripes);
  }

  [[nodiscard]] std::vector<Route> routes_of(int rank, size_t sms) const {
    return routes_from(routing_, survey_.profiles, rank, sms);
  }

  void log_links(engine::SmLimits sms, size_t stripes) const {
    const int rank = bootstrap_.rank();
    std::string line =
        concat("rank ", rank,
               sms.light == 0 ? " works on its CPU"
                              : concat(" takes at most ", sms.light, " SMs (", sms.heavy,
                                       " to reduce, or for other data than 8- and 16-bit floats)"));
    for (int peer = 0; peer < bootstrap_.ranks(); ++peer) {
      if (peer != rank)
        line += concat(
            ", ", name_of(routing_.between(static_cast<size_t>(rank), static_cast<size_t>(peer))),
            " to ", peer);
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
  const auto build = [&] {
    Survey survey = survey_ranks(bootstrap, options, nccl, gpu, origin.make_mpi_link != nullptr);
    return Builder(origin, options, std::move(survey), gpu.current).build();
  };
  try {
    return build();
  } catch (const PeerWritesLost& error) {
    if (options.link != LinkKind::automatic) throw;
    if (bootstrap.rank() == 0)
      log_line(options.log, LogLevel::warn, concat("p2p is not used: ", error.what()));
  }
  nccl.peer_access_within.reset();
  return build();
}

}  // namespace venturi
