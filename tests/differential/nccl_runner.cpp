#include "tests/differential/nccl_runner.hpp"

#include <algorithm>
#include <future>
#include <set>
#include <utility>

#include "tests/differential/nccl_copy.hpp"
#include "tools/support/busy.hpp"

namespace venturi::differential {

using namespace std::chrono_literals;

Runner::Runner(int rank, int device, size_t arena_bytes, std::vector<u64> hosts, Watchdog& watchdog)
    : rank_(rank),
      device_(device),
      watchdog_(watchdog),
      arena_(space(), arena_bytes, rank, std::move(hosts)),
      scratch_(space(), support::Bytes(scratch_bytes)) {
  if (!on_device()) return;
  for (Stream& made : streams_) {
    made = make_stream(StreamPriority::usual);
    support::keep_busy(made.get(), 0);
    copy_on_stream(scratch_.data(), scratch_.data() + 1, 1, made.get());
    VENTURI_CUDA(cudaStreamSynchronize(made.get()));
  }
}

std::string Runner::run(const Program& program, const Digests* stock, Digests& digests) {
  program_ = &program;
  capture_graphs();
  std::string wrong;
  for (int turn = 0; turn < program.turns; ++turn) {
    enter("writing the inputs");
    arena_.fill(program, turn);
    run_threads();
    for (int number = 0; number < stream_count; ++number) {
      enter(concat("the wait for stream ", number, " after turn ", turn));
      synchronize(number);
    }
    enter("checking the outputs");
    for (ncclComm_t comm : comms_) {
      if (comm != nullptr) await(comm);
    }
    const std::string found = arena_.check(program, turn, stock, digests);
    if (wrong.empty()) wrong = found;
  }
  graphs_.clear();
  return wrong;
}

void Runner::abort_all() {
  // Each abort may wait for the kernels of all the others.
  std::vector<std::jthread> threads;
  for (std::atomic<ncclComm_t>& comm : comms_) {
    if (comm != nullptr && on_device()) threads.emplace_back(ncclCommAbort, comm.exchange(nullptr));
  }
}

void Runner::use_device() const {
  if (on_device()) VENTURI_CUDA(cudaSetDevice(device_));
}

void Runner::enter(const std::string& place) {
  watchdog_.enter(0, [place] { return place; });
}

void Runner::capture_graphs() {
  const std::vector<Script>& scripts = program_->graphs;
  const auto count = static_cast<int>(scripts.size());
  size_t longest = 0;
  enter("beginning to capture");
  for (int graph = 0; graph < count; ++graph) {
    longest = std::max(longest, scripts[graph][rank_].size());
    VENTURI_CUDA(cudaStreamBeginCapture(
        stream(graph), count == 1 ? cudaStreamCaptureModeGlobal : cudaStreamCaptureModeRelaxed));
  }
  for (size_t index = 0; index < longest; ++index) {
    for (int graph = 0; graph < count; ++graph) {
      const Steps& steps = scripts[graph][rank_];
      if (index < steps.size()) run_step(0, steps, index, "graph", graph);
    }
  }
  enter("instantiating the graphs");
  std::vector<cudaGraph_t> captured(count);
  for (int graph = 0; graph < count; ++graph)
    VENTURI_CUDA(cudaStreamEndCapture(stream(graph), &captured[graph]));
  for (cudaGraph_t graph : captured) {
    cudaGraphExec_t made = nullptr;
    VENTURI_CUDA(cudaGraphInstantiate(&made, graph, 0));
    VENTURI_CUDA(cudaGraphDestroy(graph));
    // Or its first launch might allocate, and wait for the other graph.
    VENTURI_CUDA(cudaGraphUpload(made, stream(static_cast<int>(graphs_.size()))));
    synchronize(static_cast<int>(graphs_.size()));
    graphs_.emplace_back(made);
  }
}

void Runner::run_threads() {
  std::jthread second;
  if (program_->threads.size() > 1) second = std::jthread([this] { run_thread(1); });
  run_thread(0);
}

void Runner::run_thread(int thread) {
  try {
    use_device();
    const Steps& steps = program_->threads[thread][rank_];
    for (size_t index = 0; index < steps.size(); ++index)
      run_step(thread, steps, index, "thread", thread);
    watchdog_.leave(thread);
  } catch (const std::exception& error) {
    watchdog_.fail(thread, error.what());
  }
}

void Runner::run_step(int thread, const Steps& steps, size_t index, const char* owner, int number) {
  const Step& step = steps[index];
  watchdog_.enter(thread, [&step, program = program_, rank = rank_, index, owner, number] {
    return concat("step ", index, " of ", owner, ' ', number, ": ", describe(*program, step, rank));
  });
  switch (step.action) {
    case Action::call:
    case Action::group: return run_calls(step);
    case Action::synchronize: return synchronize(step.target);
    case Action::pause: return std::this_thread::sleep_for(step.target * 1ms);
    case Action::keep_busy:
      if (on_device()) support::keep_busy(stream(step.target), 0.002);
      return;
    case Action::launch:
      return VENTURI_CUDA(cudaGraphLaunch(graphs_.at(step.target).get(), stream(step.target)));
    case Action::barrier: return barrier();
    default: return run_on_communicator(step);
  }
}

void Runner::run_calls(const Step& step) {
  const auto part_of = [&](const Call& call) -> const Part& {
    const Operation& operation = program_->operations[call.operation];
    return operation.parts[operation.part_of(rank_)];
  };
  for (const Call& call : step.calls) copy(part_of(call).input, part_of(call).origin, call.stream);
  const bool is_group = step.action == Action::group;
  std::set<ncclComm_t> non_blocking;
  bool nested = false;
  if (is_group) CHECKED_NCCL(ncclGroupStart());
  for (const Call& call : step.calls) {
    if (is_group && std::exchange(nested, call.nested) != call.nested)
      check_nccl(nested ? ncclGroupStart() : ncclGroupEnd(), "an inner group");
    const Operation& operation = program_->operations[call.operation];
    ncclComm_t comm = comms_.at(operation.comm);
    submit(operation, rank_, arena_, comm, stream(call.stream));
    if (!program_->communicators[operation.comm].blocking) non_blocking.insert(comm);
  }
  if (nested) CHECKED_NCCL(ncclGroupEnd());
  if (is_group) CHECKED_NCCL(ncclGroupEnd());
  for (ncclComm_t comm : non_blocking) await(comm);
  for (const Call& call : step.calls)
    copy(part_of(call).snapshot, part_of(call).output, call.stream);
}

void Runner::run_on_communicator(const Step& step) {
  std::atomic<ncclComm_t>& comm = comms_.at(step.target);
  if (step.action == Action::create) {
    const Communicator& wanted = program_->communicators[step.target];
    comm = create(wanted, rank_, wanted.parent == none ? nullptr : comms_.at(wanted.parent).load());
  } else if (step.action == Action::abort_waiting) {
    abort_waiting(step.target);
  } else if (comm == nullptr) {
    return;
  } else if (step.action == Action::warm_up) {
    // The mock has nothing to connect.
    if (on_device()) warm_up(comm, scratch_.data(), stream(0));
    synchronize(0);
  } else if (step.action == Action::finalize) {
    CHECKED_NCCL(ncclCommFinalize(comm));
    await(comm);
  } else if (step.action == Action::destroy) {
    CHECKED_NCCL(ncclCommDestroy(comm.exchange(nullptr)));
  } else {
    CHECKED_NCCL(ncclCommAbort(comm.exchange(nullptr)));
  }
}

void Runner::abort_waiting(int number) {
  ncclComm_t comm = comms_.at(number);
  if (comm == nullptr) return barrier();
  const std::vector<int>& ranks = program_->communicators[number].ranks;
  const int peer = (position_of(ranks, rank_) + 1) % static_cast<int>(ranks.size());
  std::future<void> receive = std::async(std::launch::async, [&] {
    use_device();
    CHECKED_NCCL(ncclRecv(scratch_.data(), mib, ncclUint8, peer, comm, stream(0)));
    if (on_device()) await(comm);
  });
  // Without a GPU the call itself waits, and what it returns is the mock's invention.
  if (on_device()) receive.get();
  std::this_thread::sleep_for(20ms);
  barrier();
  CHECKED_NCCL(ncclCommAbort(comms_.at(number).exchange(nullptr)));
}

void Runner::copy(const Region& to, const Region& from, int stream_number) const {
  if (to.bytes == 0 || from.bytes == 0) return;
  if (on_device())
    return copy_on_stream(arena_.at(to), arena_.at(from), to.bytes, stream(stream_number));
  std::memcpy(arena_.at(to), arena_.at(from), to.bytes);
}

void Runner::synchronize(int stream_number) const {
  if (on_device()) VENTURI_CUDA(cudaStreamSynchronize(stream(stream_number)));
}

}  // namespace venturi::differential
