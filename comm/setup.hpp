// How a communicator comes to be: its ranks meet, agree on links, and allocate all they will need.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "comm/fallback/buffering.hpp"
#include "comm/fallback/hand_over.hpp"
#include "comm/routing/topology.hpp"
#include "comm/routing/trial/finding.hpp"
#include "pipeline/engine/polled/executor.hpp"
#include "pipeline/engine/resident/executor.hpp"
#include "pipeline/transport/bootstrap.hpp"
#include "pipeline/transport/nccl/nccl.hpp"

namespace venturi {

class Communicator;

/// Where a communicator's ranks come from.
struct Origin {
  std::shared_ptr<Bootstrap> bootstrap;
  std::function<std::unique_ptr<MessageLink>()> make_mpi_link;  ///< Only if the origin is MPI.
  std::optional<int> device;                                    ///< Otherwise the current one.
  /// The same for MPI: collective, and empty for a negative color.
  std::function<std::optional<Origin>(int color, int key)> split_mpi;
  /// Only beside a program's NCCL. It throws for a setting that only NCCL can honour.
  std::function<NcclSettings()> read_nccl_settings;
  std::shared_ptr<NcclBootstrap> programs_nccl;
  double measured_gbps = 0;  ///< By a trial that the caller has held. The same on all ranks.
};

using MakeOrigin = std::function<Origin(double timeout_seconds)>;

/// What never changes in a communicator once it is created.
struct Facts {
  u64 id = 0;  ///< Random, and the same on all its ranks.
  Options options;
  Topology topology;
  Geometry geometry;
  int device = no_device;
  const char* link_name = "";
  std::string reason;  ///< See Routing.
  HandOverPolicy hand_over;
  size_t small_bytes = 0;          ///< See Routing.
  std::optional<Finding> finding;  ///< What the verdict rests on, unless it is presumed.
  Shortfall shortfall;
  std::optional<std::vector<int>> neighbours;  ///< Rising, unless it has rings to all ranks.
  size_t staging_bytes = 0;
};

/// What runs its operations. Each may borrow those above it. With neither executor, NCCL runs all.
struct Engines {
  std::shared_ptr<void> trial_memory;
  std::unique_ptr<Timeline> timeline;
  decltype(Origin::split_mpi) split_mpi;  ///< Only on the mpi link.
  std::unique_ptr<NcclCommunicator> nccl;
  std::unique_ptr<engine::Connections> connections;
  std::unique_ptr<engine::PolledExecutor> polled;
  std::unique_ptr<engine::ResidentExecutor> resident;
};

struct Setup {
  Facts facts;
  Engines engines;
  /// Collective. If it is set, the communicator takes everything until this has given it a finding.
  /// Without one, the trial has failed.
  std::function<std::optional<Finding>(Communicator&)> trial;
  /// A shorter call is not looked at for history. The ranks may differ in this.
  std::optional<u64> least_bytes_for_history;
};

/// Collective. Whatever goes wrong on one rank, bad options included, throws on all.
Setup set_up(const MakeOrigin& make_origin, const std::function<Options()>& read_options);

}  // namespace venturi
