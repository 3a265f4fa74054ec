#include "tests/dropin/mock_nccl_group.hpp"

#include <thread>
#include <utility>

#include "base/options.hpp"

namespace venturi::mock {
namespace {

/// Every operation is a message from each rank that has data to each rank that needs it.
class Operation {
 public:
  Operation(const Request& request, std::optional<Factor> factor)
      : request_(request), ranks_(request.comm->ranks), factor_(factor) {}

  [[nodiscard]] ncclComm_t comm() const { return request_.comm; }

  [[nodiscard]] bool lacks_a_buffer() const {
    for (int peer = 0; peer < ranks_->count && request_.count > 0; ++peer) {
      if (sends_to(peer) && request_.input == nullptr) return true;
      if (receives_from(peer) && request_.output == nullptr) return true;
    }
    return false;
  }

  void send(Exchange& exchange) {
    if (factor_ && factor_->late != nullptr)
      std::memcpy(&factor_->bits, factor_->late, element_bytes(type()));
    const bool in_blocks = is(Kind::alltoall) || is(Kind::scatter) || is(Kind::reducescatter);
    for (int to = 0; to < ranks_->count; ++to) {
      if (!sends_to(to)) continue;
      const u8* data = static_cast<const u8*>(request_.input) + (in_blocks ? to * bytes() : 0);
      exchange.send(ranks_, channel(), to, data, bytes());
      if (factor_) exchange.send(ranks_, channel(), to, &factor_->bits, sizeof(u64));
    }
  }

  void receive(Exchange& exchange) {
    const bool in_blocks = is(Kind::alltoall) || is(Kind::gather) || is(Kind::allgather);
    factors_.resize(ranks_->count);
    for (int from = 0; from < ranks_->count; ++from) {
      if (!receives_from(from)) continue;
      u8* data = request_.kind >= Kind::allreduce
                     ? operands_.emplace_back(bytes()).data()
                     : static_cast<u8*>(request_.output) + (in_blocks ? from * bytes() : 0);
      exchange.receive(ranks_, channel(), from, data, bytes());
      if (factor_) exchange.receive(ranks_, channel(), from, &factors_[from], sizeof(u64));
    }
  }

  void reduce() const {
    if (operands_.empty()) return;
    const ReduceOp op = factor_ ? ReduceOp::premul_sum : static_cast<ReduceOp>(request_.op);
    const support::Bytes result = support::reference_reduce({type(), op, factors_}, operands_);
    std::memcpy(request_.output, result.data(), result.size());
    if (op == ReduceOp::max && !variable("TEST_MOCK_SPOILS_MAXIMA").empty())
      static_cast<u8*>(request_.output)[result.size() - 1] ^= 1;
  }

  /// Stands for a slow link in a trial.
  void dawdle() const {
    const std::string pace = variable("TEST_MOCK_SECONDS_PER_MIB");
    if (pace.empty() || type() != ElementType::bf16) return;
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::stod(pace) * static_cast<double>(bytes()) / mib));
  }

 private:
  [[nodiscard]] bool is(Kind kind) const { return request_.kind == kind; }
  [[nodiscard]] ElementType type() const { return static_cast<ElementType>(request_.type); }
  [[nodiscard]] size_t bytes() const { return request_.count * element_bytes(type()); }

  [[nodiscard]] Channel channel() const {
    return request_.kind <= Kind::scatter ? Channel::point_to_point : Channel::collective;
  }

  [[nodiscard]] bool has_message(int from, int to) const {
    if (is(Kind::send) || is(Kind::gather) || is(Kind::reduce)) return to == request_.root;
    if (is(Kind::recv) || is(Kind::scatter) || is(Kind::broadcast)) return from == request_.root;
    return true;
  }

  [[nodiscard]] bool sends_to(int peer) const {
    return !is(Kind::recv) && has_message(ranks_->own, peer);
  }

  [[nodiscard]] bool receives_from(int peer) const {
    return !is(Kind::send) && has_message(peer, ranks_->own);
  }

  Request request_;
  std::shared_ptr<Ranks> ranks_;
  std::optional<Factor> factor_;
  std::vector<support::Bytes> operands_;
  std::vector<u64> factors_;
};

struct Group {
  int depth = 0;
  ncclResult_t result = ncclSuccess;
  std::vector<Operation> operations;
};

thread_local Group group;

bool has_failed(ncclResult_t result) { return result != ncclSuccess && result != ncclInProgress; }

ncclResult_t add(const Request& request) {
  ncclComm_t comm = request.comm;
  if (comm == nullptr || comm->is_busy() || request.root < 0 ||
      request.root >= comm->ranks->count ||
      static_cast<size_t>(request.type) >= operation_type_count)
    return ncclInvalidArgument;
  std::optional<Factor> factor;
  if (static_cast<unsigned>(request.op) > ncclAvg) {
    const std::lock_guard lock(comm->factors_mutex);
    const auto found = comm->factors.find(request.op);
    if (found == comm->factors.end() || found->second.type != request.type)
      return ncclInvalidArgument;
    factor = found->second;
  }
  Operation operation(request, factor);
  if (operation.lacks_a_buffer()) return ncclInvalidArgument;
  if (request.count > 0 || request.kind <= Kind::recv)
    group.operations.push_back(std::move(operation));
  return ncclSuccess;
}

ncclResult_t run(std::vector<Operation>& operations, ncclResult_t result) {
  Exchange exchange;
  // All inputs are copied before any output is written, as operations in place need.
  for (Operation& operation : operations) operation.send(exchange);
  for (Operation& operation : operations) operation.receive(exchange);
  const Exchange::End end = exchange.wait();
  if (end != Exchange::End::complete)
    return end == Exchange::End::aborted ? ncclInternalError : ncclInvalidUsage;
  for (const Operation& operation : operations) {
    operation.reduce();
    operation.dawdle();
    if (operation.comm()->be_busy(1) == ncclInProgress) result = ncclInProgress;
  }
  return result;
}

}  // namespace

ncclResult_t at_group_end(ncclResult_t result) {
  if (group.depth == 0) return result;
  if (result != ncclSuccess && !has_failed(group.result)) group.result = result;
  return has_failed(result) ? result : ncclSuccess;
}

ncclResult_t submit(const Request& request) {
  start_group();
  const ncclResult_t result = at_group_end(add(request));
  const ncclResult_t ended = end_group();
  return has_failed(result) ? result : ended;
}

void start_group() { ++group.depth; }

ncclResult_t end_group() {
  if (group.depth == 0) return ncclInvalidUsage;
  if (--group.depth > 0) return ncclSuccess;
  Group ended = std::exchange(group, {});
  if (has_failed(ended.result) || ended.operations.empty()) return ended.result;
  return run(ended.operations, ended.result);
}

}  // namespace venturi::mock
