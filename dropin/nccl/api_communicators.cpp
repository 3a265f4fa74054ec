// The functions of NCCL's that create, watch and end communicators.
#include "dropin/nccl/group.hpp"
#include "dropin/nccl/registry.hpp"
#include "dropin/nccl/sockets.hpp"

using namespace venturi;
using namespace venturi::dropin;

namespace {

/// `make(slot)` has NCCL make a communicator, from `parent` if there is one.
template <class Make>
ncclResult_t create(ncclComm_t* destination, std::optional<ncclComm_t> parent,
                    const ncclConfig_t* config, const Make& make) noexcept {
  const auto stock = [&] { return make(destination); };
  return stand_in(stock, [&] {
    Creation creation{destination, parent ? find_wrapper(*parent) : nullptr};
    if (creation.parent) creation.parent->await_preparation();
    if (destination == nullptr || (parent && !creation.parent)) return from_stock(stock());
    watch_sockets_of_nccl();
    if (!parent) prepare_device(find_devices().current);
    creation.made = std::make_shared<Wrapper>(
        parent && config == nullptr ? creation.parent->config() : Config(config));
    *destination = nullptr;
    const ncclResult_t result = from_stock(make(creation.made->slot()));
    return NcclGroup::current().add({creation}, result);
  });
}

/// Ours is told first, since NCCL may wait for all kernels, and is freed last, since that does.
template <class Stock>
ncclResult_t abort_with(ncclComm_t comm, bool keeps, const Stock& stock) {
  const std::shared_ptr<Wrapper> wrapper = find_wrapper(comm);
  if (!wrapper) return stock();
  if (!keeps) delist(wrapper);
  const std::shared_ptr<Communicator> ours = wrapper->stop(keeps);
  const ncclResult_t result = stock();
  if (ours) abort_communicator(ours);
  if (!keeps) wrapper->free_leftovers();
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.
#ifndef NCCL_ENCRYPTION_CONFIG_INITIALIZER
struct ncclEncryptionConfig_t;
#endif

extern "C" {

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  return create(comm, {}, nullptr, [&](ncclComm_t* slot) {
    return nccl().ncclCommInitRank(slot, nranks, commId, rank);
  });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t* config) {
  return create(comm, {}, config, [&](ncclComm_t* slot) {
    return VENTURI_STOCK(ncclCommInitRankConfig)(slot, nranks, commId, rank, config);
  });
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t* newcomm, int nranks, int myrank, int nId,
                                      ncclUniqueId* commIds, ncclConfig_t* config) {
  return create(newcomm, {}, config, [&](ncclComm_t* slot) {
    return VENTURI_STOCK(ncclCommInitRankScalable)(slot, nranks, myrank, nId, commIds, config);
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* newcomm,
                           ncclConfig_t* config) {
  // A rank without a color gets no communicator, and so no wrapper.
  const bool has_color = color != NCCL_SPLIT_NOCOLOR;
  return create(has_color ? newcomm : nullptr, comm, config, [&](ncclComm_t* slot) {
    return VENTURI_STOCK(ncclCommSplit)(comm, color, key, has_color ? slot : newcomm, config);
  });
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int* excludeRanksList, int excludeRanksCount,
                            ncclComm_t* newcomm, ncclConfig_t* config, int shrinkFlags) {
  constexpr int aborts_parent = 1;
  return create(newcomm, comm, config, [&](ncclComm_t* slot) {
    const auto stock = [&] {
      return VENTURI_STOCK(ncclCommShrink)(comm, excludeRanksList, excludeRanksCount, slot, config,
                                           shrinkFlags);
    };
    return (shrinkFlags & aborts_parent) != 0 ? abort_with(comm, true, stock) : stock();
  });
}

ncclResult_t ncclCommInitAll(ncclComm_t* comm, int ndev, const int* devlist) {
  const auto stock = [&] { return VENTURI_STOCK(ncclCommInitAll)(comm, ndev, devlist); };
  return stand_in(stock, [&] {
    watch_sockets_of_nccl();
    const ncclResult_t result = from_stock(stock());
    if (has_failed(result)) return result;
    std::vector<Creation> creations;
    for (int rank = 0; rank < ndev; ++rank) {
      prepare_device(devlist != nullptr ? devlist[rank] : rank);
      creations.push_back({comm + rank, nullptr, std::make_shared<Wrapper>(Config())});
      *creations.back().made->slot() = comm[rank];
    }
    return NcclGroup::current().add(std::move(creations), result);
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  const auto stock = [&] { return nccl().ncclCommGetAsyncError(comm, asyncError); };
  return stand_in(stock, [&] {
    const std::shared_ptr<Wrapper> wrapper = find_wrapper(comm);
    if (!wrapper || asyncError == nullptr) return from_stock(stock());
    *asyncError = wrapper->state();
    return ncclSuccess;
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  const auto stock = [&] { return VENTURI_STOCK(ncclCommFinalize)(comm); };
  return stand_in(stock, [&] {
    const std::shared_ptr<Wrapper> wrapper = find_wrapper(comm);
    if (wrapper) wrapper->await_preparation();
    const ncclResult_t result = from_stock(stock());
    if (wrapper && !has_failed(result)) wrapper->finalize(result == ncclSuccess);
    return result;
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  const auto stock = [&] { return nccl().ncclCommDestroy(comm); };
  return stand_in(stock, [&] {
    const std::shared_ptr<Wrapper> wrapper = find_wrapper(comm);
    if (!wrapper) return from_stock(stock());
    wrapper->depart();
    // Another thread has aborted it while we waited.
    if (!delist(wrapper)) return ncclSuccess;
    const std::shared_ptr<Communicator> ours = wrapper->release();
    const ncclResult_t result = from_stock(stock());
    try {
      if (ours) close_communicator(ours);
    } catch (const Error& error) {
      say_once(LogLevel::info, error.what());  // CUDA has ended, and taken our memory with it.
    }
    wrapper->free_leftovers();
    return result;
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const auto stock = [&] { return nccl().ncclCommAbort(comm); };
  return stand_in(stock, [&] { return from_stock(abort_with(comm, false, stock)); });
}

ncclResult_t ncclCommRevoke(ncclComm_t comm, int revokeFlags) {
  const auto stock = [&] { return VENTURI_STOCK(ncclCommRevoke)(comm, revokeFlags); };
  return stand_in(stock, [&] { return from_stock(abort_with(comm, true, stock)); });
}

ncclResult_t ncclSetEncryption(const ncclEncryptionConfig_t* config) {
  const auto stock = [&] { return VENTURI_STOCK(ncclSetEncryption)(config); };
  return stand_in(stock, [&] {
    const ncclResult_t result = from_stock(stock());
    if (!has_failed(result)) note_encryption(config);
    return result;
  });
}

const char* ncclGetLastError(ncclComm_t comm) {
  const char* text = own_last_error();
  const auto stock = [&] {
    text = nccl().ncclGetLastError(comm);
    return ncclSuccess;
  };
  return text != nullptr || stand_in(stock, stock) == ncclSuccess ? text : own_last_error();
}

// Without NCCL, the text says why there is none.
const char* ncclGetErrorString(ncclResult_t result) {
  const char* text = nullptr;
  const auto stock = [&] {
    text = nccl().ncclGetErrorString(result);
    return ncclSuccess;
  };
  return stand_in(stock, stock) == ncclSuccess ? text : own_last_error();
}

VENTURI_PROFILING_NAME(ncclCommInitRank);
VENTURI_PROFILING_NAME(ncclCommInitRankConfig);
VENTURI_PROFILING_NAME(ncclCommInitRankScalable);
VENTURI_PROFILING_NAME(ncclCommSplit);
VENTURI_PROFILING_NAME(ncclCommShrink);
VENTURI_PROFILING_NAME(ncclCommInitAll);
VENTURI_PROFILING_NAME(ncclCommGetAsyncError);
VENTURI_PROFILING_NAME(ncclCommFinalize);
VENTURI_PROFILING_NAME(ncclCommDestroy);
VENTURI_PROFILING_NAME(ncclCommAbort);
VENTURI_PROFILING_NAME(ncclCommRevoke);
VENTURI_PROFILING_NAME(ncclSetEncryption);
VENTURI_PROFILING_NAME(ncclGetLastError);
VENTURI_PROFILING_NAME(ncclGetErrorString);

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
