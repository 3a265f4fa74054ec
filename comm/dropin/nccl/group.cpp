#include "comm/dropin/nccl/group.hpp"

#include <algorithm>
#include <utility>

#include "base/lasting.hpp"

namespace venturi::dropin {
namespace {

/// A non-blocking communicator launches later, from a thread of NCCL's.
ncclResult_t await_launches(std::span<const std::shared_ptr<Companion>> companions) {
  ncclResult_t result = ncclInProgress;
  for (const std::shared_ptr<Companion>& companion : companions) {
    for (const Deadline idle(0); (result = companion->stock_state()) == ncclInProgress;)
      idle.pause();
    if (has_failed(result)) break;
  }
  return result;
}

}  // namespace

NcclGroup& NcclGroup::current() { return of_this_thread<NcclGroup>(); }

ncclResult_t NcclGroup::noted(ncclResult_t result) {
  if (depth_ > 0 && has_failed(result) && contents_.refusal == ncclSuccess)
    contents_.refusal = result;
  return result;
}

ncclResult_t NcclGroup::submit(ncclComm_t handle, Request request, const StockCall& forward) {
  try {
    std::shared_ptr<Companion> companion = Companion::find(handle);
    // One that this very group creates cannot be waited for. NCCL says that it is not ready.
    if (std::ranges::count(contents_.creations, companion, &Creation::made) > 0)
      companion = nullptr;
    const Companion::Decision decision =
        companion ? companion->decide(request) : Companion::Decision{Outcome::no_link};
    tally().count(decision.outcome, request.kind == OperationKind::recv ? 0 : decision.bytes);
    if (!decision.communicator) {
      if (depth_ > 0) contents_.forwards = true;
      auto& known = contents_.forwarded_on;
      if (depth_ > 0 && companion && std::ranges::count(known, companion) == 0)
        known.push_back(companion);
      return noted(from_stock(forward()));
    }
    const Operation operation = make_operation(*decision.communicator, request);
    if (depth_ > 0) {
      contents_.operations[decision.communicator].push_back(operation);
    } else {
      run_group({{decision.communicator, {operation}}});
    }
    return ncclSuccess;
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

ncclResult_t NcclGroup::run(Contents& contents, const StockCall& end_stock) {
  if (!contents.forwards) {
    const ncclResult_t result = end_stock();
    if (!has_failed(result)) run_group(std::move(contents.operations));
    return result;
  }
  std::optional<ncclResult_t> result;
  try {
    run_group(std::move(contents.operations), [&] {
      result = end_stock();
      if (result == ncclInProgress) result = await_launches(contents.forwarded_on);
    });
  } catch (...) {
    if (!result) end_stock();
    throw;
  }
  return result.value_or(ncclInternalError);
}

ncclResult_t NcclGroup::end(const StockCall& end_stock, bool runs) {
  if (depth_ == 0) return end_stock();
  if (--depth_ > 0) return end_stock();
  Contents contents = std::exchange(contents_, {});
  ncclResult_t result = ncclSuccess;
  try {
    const bool has_own = runs && !contents.operations.empty() && contents.refusal == ncclSuccess;
    result = has_own ? run(contents, end_stock) : end_stock();
  } catch (...) {
    result = report(current_error());
  }
  if (!contents.creations.empty()) complete(std::move(contents.creations), result);
  return contents.refusal != ncclSuccess ? contents.refusal : result;
}

}  // namespace venturi::dropin
