#include "dropin/nccl/group.hpp"

#include <algorithm>
#include <utility>

#include "base/per_thread.hpp"
#include "dropin/nccl/registry.hpp"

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
    transfers.push_back({kind,
                         part,
                         part,
                         request.count,
                         request.type,
                         {},
                         peer,
                         request.stream,
                         {},
                         request.kind});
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

ncclResult_t result_of(const std::optional<Error>& refusal) {
  return refusal ? static_cast<ncclResult_t>(refusal->status()) : ncclSuccess;
}

}  // namespace

NcclGroup& NcclGroup::current() { return of_this_thread<NcclGroup>(); }

ncclResult_t NcclGroup::noted(ncclResult_t result) {
  if (has_failed(result)) refuse(Error(static_cast<Status>(result), "NCCL refused a call"));
  return result;
}

template <class Step>
ncclResult_t NcclGroup::attempt(const Step& step) {
  ncclResult_t result = ncclSuccess;
  try {
    result = step();
  } catch (...) {
    result = report(current_error());
  }
  if (depth == 0) {
    members_.clear();
    forwarded_.clear();
    operations.clear();
    withheld_.clear();
    observed_.reset();
  }
  return noted(result);
}

NcclGroup::Member& NcclGroup::member_of(ncclComm_t handle) {
  const auto known = std::ranges::find(members_, handle, &Member::handle);
  if (known != members_.end()) return *known;
  Member member{handle, find_wrapper(handle)};
  // One that this very group creates cannot be waited for. NCCL says that it is not ready.
  if (std::ranges::count(creations_, member.wrapper, &Creation::made) > 0) member.wrapper = {};
  if (member.wrapper) member.communicator = member.wrapper->await_readiness();
  return members_.emplace_back(std::move(member));
}

void NcclGroup::take(const Member& member, const Request& request) {
  Group::add(member.communicator, make_operation(*member.communicator, request));
  if (depth == 0) run_group(std::exchange(operations, {}));
}

ncclResult_t NcclGroup::take_transfers(Member& member, const Request& request) {
  const Communicator& communicator = *member.communicator;
  VENTURI_NCCL(GroupStart);
  start();
  attempt([&] {
    for (Request transfer : transfers_of(request, communicator.rank(), communicator.ranks())) {
      if (communicator.has_ring_to(transfer.rank) &&
          !communicator.shortfall().concerns(transfer.kind, 0, transfer.rank)) {
        take(member, transfer);
        if (!needs_placeholders(communicator) || transfer.rank == communicator.rank()) continue;
        transfer.count = 0;
      }
      noted(
          give(member, transfer.stream, [&] { return transfer_by_nccl(transfer, member.handle); }));
    }
    return ncclSuccess;
  });
  const ncclResult_t refused = result_of(refusal);
  const ncclResult_t result = end([] { return from_stock(nccl().ncclGroupEnd()); }, true);
  return has_failed(refused) ? refused : result;
}

ncclResult_t NcclGroup::give(Member& member, CUstream_st* stream, const StockCall& forward) {
  const auto call = [&] { return from_stock(forward()); };
  member.forwards = true;
  const std::pair place(member.handle, stream);
  if (member.communicator && std::ranges::find(forwarded_, place) == forwarded_.end())
    forwarded_.push_back(place);
  return depth == 0 ? run(call) : call();
}

ncclResult_t NcclGroup::submit(ncclComm_t handle, Request request, bool configured,
                               const StockCall& forward, const std::function<StockCall()>& keep) {
  return attempt([&] {
    Member& member = member_of(handle);
    const Wrapper::Decision decision = member.wrapper ? member.wrapper->decide(request, configured)
                                                      : Wrapper::Decision{Outcome::no_link};
    own_figures().count(Library::nccl, request.kind, decision.outcome,
                        request.kind == recv ? 0 : decision.bytes);
    if (decision.observer != nullptr && decision.bytes >= least_observed_bytes) {
      const Observer::Work work = decision.observer->work_of(request, decision.bytes);
      if (observed_) observed_->add(work);
      if (!observed_) observed_ = work;
    }
    if (decision.outcome != Outcome::compressed) return give(member, request.stream, forward);
    if (depth > 0) withheld_.push_back(keep());
    const bool is_one_transfer = request.kind == send || request.kind == recv;
    if (is_point_to_point(request.kind) &&
        (!is_one_transfer || needs_placeholders(*member.communicator)))
      return take_transfers(member, request);
    take(member, request);
    return ncclSuccess;
  });
}

ncclResult_t NcclGroup::pass_on(ncclComm_t handle, CUstream_st* stream, const StockCall& forward) {
  return attempt([&] { return give(member_of(handle), stream, forward); });
}

ncclResult_t NcclGroup::add(std::vector<Creation> creations, ncclResult_t result) {
  if (depth == 0) {
    complete(std::move(creations), result);
    return result;
  }
  for (Creation& creation : creations) {
    creation.publish();
    creations_.push_back(std::move(creation));
  }
  return noted(result);
}

ncclResult_t NcclGroup::run(const StockCall& launch) {
  if (observed_) return observed_->observer->run(*observed_, launch);
  if (operations.empty() && forwarded_.empty()) return launch();
  if (std::ranges::none_of(members_, &Member::forwards)) {
    const ncclResult_t result = launch();
    if (!has_failed(result)) run_group(std::move(operations));
    return result;
  }
  std::optional<ncclResult_t> result;
  std::function<void()> join;
  try {
    join = run_beside([&] { return (result = launch()) != ncclInProgress; });
  } catch (...) {
    if (!result) launch();
    throw;
  }
  if (join) defer(std::move(join));
  return result.value_or(ncclInternalError);
}

std::function<void()> NcclGroup::run_beside(const std::function<bool()>& launch) {
  if (operations.empty() && forwarded_.size() == 1) {
    const auto& [handle, stream] = forwarded_.front();
    return run_forwarded(member_of(handle).communicator, stream, launch);
  }
  ForwardedWork work{.launch = launch};
  for (const auto& [handle, stream] : forwarded_)
    work.streams[member_of(handle).communicator].push_back(stream);
  return run_group(std::move(operations), work);
}

void NcclGroup::defer(std::function<void()> join) const {
  std::vector<std::weak_ptr<Wrapper>> forwarded_on;
  for (const Member& member : members_) {
    if (member.wrapper && member.forwards) forwarded_on.push_back(member.wrapper);
  }
  const auto pending = std::make_shared<PendingJoin>(std::move(join), std::move(forwarded_on));
  for (const Member& member : members_) {
    if (member.wrapper) member.wrapper->defer(pending);
  }
}

ncclResult_t NcclGroup::end(const StockCall& end_stock, bool runs) {
  if (depth == 0) return end_stock();
  if (--depth > 0) return end_stock();
  std::vector<Creation> creations = std::exchange(creations_, {});
  const ncclResult_t refused = result_of(std::exchange(refusal, std::nullopt));
  const ncclResult_t result = attempt([&] {
    if (!runs) {
      for (const StockCall& call : withheld_) call();
    }
    return runs && refused == ncclSuccess ? run(end_stock) : end_stock();
  });
  if (!creations.empty()) complete(std::move(creations), result);
  return refused != ncclSuccess ? refused : result;
}

}  // namespace venturi::dropin
