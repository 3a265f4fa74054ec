// The C API that creates, describes and ends communicators.
#include <venturi.h>

#include "comm/api/api_group.hpp"
#include "comm/api/handles.hpp"
#include "comm/bootstrap/rendezvous.hpp"
#include "comm/bootstrap/split.hpp"

namespace venturi {
namespace {

static_assert(sizeof(UniqueId) <= sizeof(venturiUniqueId));
static_assert(no_color == VENTURI_SPLIT_NOCOLOR && hand_over_reasons == venturiNumHandOvers &&
              Traffic::links > venturiNumLinks);

void add_rank(venturiComm_t* comm, const UniqueId& id, int rank, int ranks, int device,
              const venturiConfig_t* config) {
  required(comm, "comm") = nullptr;
  if (ranks < 1) throw Error(Status::invalid_argument, "the number of ranks is ", ranks);
  if (rank < 0 || rank >= ranks) {
    throw Error(Status::invalid_argument, "the rank ", rank, " is not from 0 to ", ranks - 1);
  }
  ApiGroup::current().add_creation([=, read_options = options_reader(config)] {
    const auto make_origin = [&](double timeout_seconds) {
      return Origin{.bootstrap = join_rendezvous(id, rank, ranks, timeout_seconds),
                    .device = device};
    };
    *comm = register_communicator(std::make_shared<Communicator>(make_origin, read_options));
  });
}

/// The handle lives until the end, so that another thread can still abort a destroy that waits.
void destroy_communicator(venturiComm_t handle) {
  const std::shared_ptr<Communicator> communicator = find_communicator(handle);
  const std::shared_ptr<void> at_end(nullptr, [&](void*) { unregister_communicator(handle); });
  close_communicator(communicator);
}

venturiStats_t stats_of(const Communicator& communicator) {
  venturiStats_t stats{.link = communicator.link_name(),
                       .stagingBytes = communicator.staging_bytes(),
                       .chunkBytes = communicator.chunk_bytes(),
                       .host = communicator.host()};
  const Traffic traffic = communicator.traffic();
  stats.network = {traffic.network.raw_bytes, traffic.network.wire_bytes};
  stats.island = communicator.island();
  stats.deltaBytes = traffic.delta_bytes;
  stats.historyBytes = traffic.history.held_bytes;
  stats.historyWantedBytes = traffic.history.wanted_bytes;
  for (size_t link = 0; link < venturiNumLinks; ++link) {
    const Volume& volume = traffic.by_link[link + static_cast<size_t>(LinkKind::nccl)];
    stats.links[link] = {volume.raw_bytes, volume.wire_bytes};
  }
  for (const Volume& volume : traffic.by_link) {
    stats.rawBytes += volume.raw_bytes;
    stats.wireBytes += volume.wire_bytes;
  }
  for (size_t reason = 0; reason < hand_over_reasons; ++reason) {
    const HandOverCount& count = communicator.handed_over()[reason];
    stats.handedOver[reason] = {count.operations, count.bytes};
    stats.handedOverBytes += stats.handedOver[reason].bytes;
  }
  return stats;
}

}  // namespace
}  // namespace venturi

using namespace venturi;

venturiResult_t venturiGetVersion(int* version) {
  return guarded(__func__, nullptr, [&] { required(version, "version") = VENTURI_VERSION_CODE; });
}

const char* venturiGetErrorString(venturiResult_t result) {
  switch (result) {
    case venturiSuccess: return "no error";
    case venturiUnhandledCudaError: return "a CUDA call failed";
    case venturiSystemError: return "a system, MPI or NCCL call failed";
    case venturiInternalError: return "internal error";
    case venturiInvalidArgument: return "invalid argument";
    case venturiInvalidUsage: return "invalid usage";
    case venturiRemoteError: return "another rank failed, left or did not answer in time";
    case venturiInProgress: return "in progress";
    default: return "unknown result code";
  }
}

const char* venturiGetLastError(venturiComm_t comm) { return last_error_text(comm); }

venturiResult_t venturiGetUniqueId(venturiUniqueId* uniqueId) {
  return guarded(__func__, nullptr, [&] {
    required(uniqueId, "uniqueId") = {};
    store(uniqueId, open_rendezvous());
  });
}

venturiResult_t venturiCommInitRank(venturiComm_t* comm, int nranks, venturiUniqueId commId,
                                    int rank) {
  return venturiCommInitRankConfig(comm, nranks, commId, rank, nullptr);
}

venturiResult_t venturiCommInitRankConfig(venturiComm_t* comm, int nranks, venturiUniqueId commId,
                                          int rank, const venturiConfig_t* config) {
  return guarded("venturiCommInitRank", nullptr, [&] {
    ApiGroup::current().call([&] {
      add_rank(comm, load<UniqueId>(&commId), rank, nranks, find_devices().current, config);
    });
  });
}

venturiResult_t venturiCommInitAll(venturiComm_t* comms, int ndev, const int* devlist) {
  return guarded(__func__, nullptr, [&] {
    ApiGroup::current().call([&] {
      required(comms, "comms");
      if (ndev < 1) throw Error(Status::invalid_argument, "the number of GPUs is ", ndev);
      std::fill_n(comms, ndev, nullptr);
      const auto device_of_rank = [&](int rank) { return devlist ? devlist[rank] : rank; };
      const DeviceSearch gpus = find_devices();
      for (int rank = 0; rank < ndev; ++rank) {
        if (device_of_rank(rank) >= 0 && device_of_rank(rank) < gpus.count) continue;
        throw Error(Status::invalid_argument, "there is no GPU ", device_of_rank(rank), ": ",
                    gpus.count == 0 ? gpus.why_none : concat("this process has ", gpus.count));
      }
      const UniqueId id = open_rendezvous();
      for (int rank = 0; rank < ndev; ++rank) {
        add_rank(comms + rank, id, rank, ndev, device_of_rank(rank), nullptr);
      }
    });
  });
}

venturiResult_t venturiCommInitNccl(venturiComm_t* comm, struct ncclComm* ncclComm,
                                    const venturiConfig_t* config) {
  return guarded(__func__, nullptr, [&] {
    ApiGroup::current().call([&] {
      required(comm, "comm") = nullptr;
      if (ncclComm == nullptr) throw Error(Status::invalid_argument, "ncclComm is a null pointer");
      ApiGroup::current().add_creation([=, read_options = options_reader(config)] {
        const auto make_origin = [&](double timeout_seconds) {
          const std::shared_ptr<NcclBootstrap> made =
              make_nccl_bootstrap(ncclComm, timeout_seconds);
          return Origin{.bootstrap = made, .device = made->device()};
        };
        *comm = register_communicator(std::make_shared<Communicator>(make_origin, read_options));
      });
    });
  });
}

venturiResult_t venturiCommSplit(venturiComm_t comm, int color, int key, venturiComm_t* newcomm,
                                 const venturiConfig_t* config) {
  return guarded(__func__, comm, [&] {
    ApiGroup::current().call([&] {
      required(newcomm, "newcomm") = nullptr;
      const std::shared_ptr<Communicator> parent = find_communicator(comm);
      const std::function<Options()> read_options =
          config != nullptr ? options_reader(config) : [parent] { return parent->options(); };
      const auto create = [=] {
        if (auto made = split(parent, color, key, read_options)) {
          *newcomm = register_communicator(std::move(made));
        }
      };
      // MPI may forbid calls from a thread of ours, and a process has only one of its ranks.
      if (parent->is_on_mpi()) return create();
      ApiGroup::current().add_creation(create, parent.get());
    });
  });
}

venturiResult_t venturiCommDestroy(venturiComm_t comm) {
  return guarded(__func__, comm, [&] {
    if (comm != nullptr) destroy_communicator(comm);
  });
}

venturiResult_t venturiCommAbort(venturiComm_t comm) {
  return guarded(__func__, comm, [&] {
    if (comm == nullptr) return;
    const std::shared_ptr<Communicator> communicator = find_communicator(comm);
    unregister_communicator(comm);
    abort_communicator(communicator);
  });
}

venturiResult_t venturiCommGetAsyncError(venturiComm_t comm, venturiResult_t* asyncError) {
  return guarded(__func__, comm, [&] {
    const std::optional<Error> failure = find_communicator(comm)->failure();
    required(asyncError, "asyncError") =
        failure ? static_cast<venturiResult_t>(failure->status()) : venturiSuccess;
  });
}

venturiResult_t venturiCommCount(venturiComm_t comm, int* count) {
  return guarded(__func__, comm,
                 [&] { required(count, "count") = find_communicator(comm)->ranks(); });
}

venturiResult_t venturiCommUserRank(venturiComm_t comm, int* rank) {
  return guarded(__func__, comm, [&] { required(rank, "rank") = find_communicator(comm)->rank(); });
}

venturiResult_t venturiCommCuDevice(venturiComm_t comm, int* device) {
  return guarded(__func__, comm,
                 [&] { required(device, "device") = find_communicator(comm)->device(); });
}

venturiResult_t venturiCommStartTrace(venturiComm_t comm) {
  return guarded(__func__, comm, [&] {
    const std::shared_ptr<Communicator> communicator = find_communicator(comm);
    const auto lock = communicator->lock();
    communicator->start_timeline();
  });
}

venturiResult_t venturiCommStopTrace(venturiComm_t comm, venturiSpanVisitor_t visit,
                                     void* context) {
  return guarded(__func__, comm, [&] {
    const std::shared_ptr<Communicator> communicator = find_communicator(comm);
    auto lock = communicator->lock();
    const std::vector<Span> spans = communicator->stop_timeline();
    lock.unlock();
    if (visit == nullptr) return;
    for (const Span& span : spans) {
      const venturiSpan_t shown = {span.stage, span.begin_ns, span.end_ns, span.bytes};
      visit(&shown, context);
    }
  });
}

venturiResult_t venturiCommGetStats(venturiComm_t comm, venturiStats_t* stats) {
  return guarded(__func__, comm, [&] {
    constexpr size_t first_size = offsetof(venturiStats_t, chunkBytes) + sizeof(uint64_t);
    const std::shared_ptr<Communicator> communicator = find_communicator(comm);
    const size_t size = required(stats, "stats").size;
    if (size < first_size) {
      throw Error(Status::invalid_argument, "the size of stats is ", size,
                  "; start from VENTURI_STATS_INITIALIZER");
    }
    venturiStats_t all = stats_of(*communicator);
    all.size = size;
    std::memcpy(stats, &all, std::min(size, sizeof(all)));
  });
}
