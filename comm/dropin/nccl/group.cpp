#include "comm/dropin/nccl/group.hpp"

#include <algorithm>
#include <utility>

#include "base/lasting.hpp"
#include "comm/dropin/nccl/registry.hpp"

namespace venturi::dropin {
namespace {

using enum OperationKind;

/// To NCCL an all-to-all, a gather and a scatter are these, and so match other ranks' plain ones.
std::vector<Request> transfers_of(const Request& request, int rank, int ranks) {
  if (request.kind == send || request.kind == recv) return {request};
  const size_t block = request.count * element_bytes(checked_type(request.type));
  std::vector<Request> transfers;
  const auto add = [&](OperationKind kind, int peer, bool has_blocks) {
    const size_t offset = has_blocks ? block * static_cast<size_t>(peer) : 0;
    const auto start = reinterpret_cast<uintptr_t>(kind == send ? request.input : request.output);
    void* const part = start == 0 ? nullptr : reinterpret_cast<void*>(start + offset);
    transfers.push_back({kind, part, part, request.count, request.type, {}, peer, request.stream});
  };
  const auto goes = [&](int from, int to) {
    return request.kind == alltoall || (request.kind == gather ? to : from) == request.rank;
  };
  for (int peer = 0; peer < ranks && block > 0; ++peer) {
    if (goes(rank, peer)) add(send, peer, request.kind != gather);
    if (goes(peer, rank)) add(recv, peer, request.kind != scatter);
  }
  return transfers;
}

/// Where NCCL runs the small messages, it gets an empty one in place of each that we run. So it
/// connects two ranks at the same call as without us, which holds their callers, and it pairs up a
/// group's messages as it would have. A program can depend on both.
bool needs_placeholders(const Communicator& communicator) {
  return communicator.hand_over_policy().verdict.from_bytes[Verdict::send] > 0;
}

ncclResult_t transfer_by_nccl(const Request& transfer, ncclComm_t handle) {
  const auto type = static_cast<ncclDataType_t>(transfer.type);
  return transfer.kind == send ? nccl().ncclSend(transfer.input, transfer.count, type,
                                                 transfer.rank, handle, transfer.stream)
                               : nccl().ncclRecv(transfer.output, transfer.count, type,
                                                 transfer.rank, handle, transfer.stream);
}

}  // namespace

NcclGroup& NcclGroup::current() { return of_this_thread<NcclGroup>(); }

ncclResult_t NcclGroup::noted(ncclResult_t result) {
  if (depth_ > 0 && has_failed(result) && contents_.refusal == ncclSuccess)
    contents_.refusal = result;
  return result;
}

NcclGroup::Target NcclGroup::target_of(ncclComm_t handle) const {
  const std::shared_ptr<Companion> companion = find_companion(handle);
  // One that this very group creates cannot be waited for. NCCL says that it is not ready.
  if (!companion || std::ranges::count(contents_.creations, companion, &Creation::made) > 0)
    return {};
  return {companion, companion->await_readiness()};
}

void NcclGroup::take(const Target& target, const Request& request) {
  const Operation operation = make_operation(*target.communicator, request);
  if (depth_ == 0) {
    run_group({{target.communicator, {operation}}});
    return;
  }
  contents_.operations[target.communicator].push_back(operation);
  contents_.members.insert(target.companion);
}

ncclResult_t NcclGroup::take_transfers(const Target& target, const Request& request) {
  const Communicator& communicator = *target.communicator;
  VENTURI_NCCL(GroupStart);
  start();
  try {
    for (Request transfer : transfers_of(request, communicator.rank(), communicator.ranks())) {
      if (!communicator.shortfall().concerns(transfer.kind, 0, transfer.rank)) {
        take(target, transfer);
        if (!needs_placeholders(communicator) || transfer.rank == communicator.rank()) continue;
        transfer.count = 0;
      }
      noted(give(target, transfer.stream,
                 [&] { return transfer_by_nccl(transfer, target.companion->handle()); }));
    }
  } catch (...) {
    noted(report(current_error()));
  }
  const ncclResult_t refusal = contents_.refusal;
  const ncclResult_t result = end([] { return from_stock(nccl().ncclGroupEnd()); }, true);
  return has_failed(refusal) ? refusal : result;
}

ncclResult_t NcclGroup::give(const Target& target, CUstream_st* stream, const StockCall& forward) {
  const auto call = [&] { return from_stock(forward()); };
  if (depth_ == 0 && !target.communicator) return call();
  Contents alone;
  Contents& contents = depth_ == 0 ? alone : contents_;
  contents.forwards = true;
  if (target.companion) {
    contents.members.insert(target.companion);
    contents.forwarded_on.insert(target.companion);
  }
  if (target.communicator) add_stream(stream, contents.forwarded.streams[target.communicator]);
  return depth_ == 0 ? run(std::move(alone), call) : call();
}

ncclResult_t NcclGroup::submit(ncclComm_t handle, Request request, bool configured,
                               const StockCall& forward) {
  try {
    const Target target = target_of(handle);
    const Companion::Decision decision = target.companion
                                             ? target.companion->decide(request, configured)
                                             : Companion::Decision{Outcome::no_link};
    tally().count(decision.outcome, request.kind == recv ? 0 : decision.bytes);
    if (decision.outcome != Outcome::compressed)
      return noted(give(target, request.stream, forward));
    if (depth_ > 0) contents_.withheld.push_back(forward);
    const bool is_one_transfer = request.kind == send || request.kind == recv;
    if (is_point_to_point(request.kind) &&
        (!is_one_transfer || needs_placeholders(*target.communicator)))
      return take_transfers(target, request);
    take(target, request);
    return ncclSuccess;
  } catch (...) {
    return noted(report(current_error()));
  }
}

ncclResult_t NcclGroup::pass_on(ncclComm_t handle, CUstream_st* stream, const StockCall& forward) {
  try {
    return noted(give(target_of(handle), stream, forward));
  } catch (...) {
    return noted(report(current_error()));
  }
}

ncclResult_t NcclGroup::add(std::vector<Creation> creations, ncclResult_t result) {
  if (depth_ == 0) {
    complete(std::move(creations), result);
    return result;
  }
  for (Creation& creation : creations) {
    creation.publish();
    contents_.creations.push_back(std::move(creation));
  }
  return noted(result);
}

ncclResult_t NcclGroup::run(Contents contents, const StockCall& launch) {
  if (!contents.forwards) {
    const ncclResult_t result = launch();
    if (!has_failed(result)) run_group(std::move(contents.operations));
    return result;
  }
  std::optional<ncclResult_t> result;
  contents.forwarded.launch = [&] { return (result = launch()) != ncclInProgress; };
  std::function<void()> join;
  try {
    join = run_group(std::move(contents.operations), contents.forwarded);
  } catch (...) {
    if (!result) launch();
    throw;
  }
  if (join) {
    const auto pending = std::make_shared<PendingJoin>(
        std::move(join), std::vector<std::weak_ptr<Companion>>(contents.forwarded_on.begin(),
                                                               contents.forwarded_on.end()));
    for (const std::shared_ptr<Companion>& member : contents.members) member->defer(pending);
  }
  return result.value_or(ncclInternalError);
}

ncclResult_t NcclGroup::end(const StockCall& end_stock, bool runs) {
  if (depth_ == 0) return end_stock();
  if (--depth_ > 0) return end_stock();
  Contents contents = std::exchange(contents_, {});
  std::vector<Creation> creations = std::move(contents.creations);
  const ncclResult_t refusal = contents.refusal;
  ncclResult_t result = ncclSuccess;
  try {
    if (!runs) {
      for (const StockCall& call : contents.withheld) call();
    }
    result = runs && refusal == ncclSuccess ? run(std::move(contents), end_stock) : end_stock();
  } catch (...) {
    result = report(current_error());
  }
  if (!creations.empty()) complete(std::move(creations), result);
  return refusal != ncclSuccess ? refusal : result;
}

}  // namespace venturi::dropin
