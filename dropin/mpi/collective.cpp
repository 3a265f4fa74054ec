#include "dropin/mpi/collective.hpp"

#include "dropin/mpi/collective_operations.hpp"
#include "dropin/mpi/guarded.hpp"
#include "dropin/mpi/messages/away.hpp"
#include "dropin/mpi/observer.hpp"
#include "dropin/mpi/wrapper.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin {
namespace {

[[gnu::noinline]] int forward_by_host_copies(const PlacedCall& call, const StockCollective& stock) {
  const HostCopy input(call.send);
  const HostCopy output(call.receive);
  const int result = stock(input.start(), output.start());
  if (call.kind != OperationKind::broadcast || !call.is_root) output.write_back();
  return result;
}

int forward_collective(const PlacedCall& call, const StockCollective& stock) {
  if (may_need_host_copies()) return forward_by_host_copies(call, stock);
  return stock(call.send.start, const_cast<void*>(call.receive.start));
}

[[gnu::noinline]] int observe_collective(const PlacedCall& call, const StockCollective& stock,
                                         u64 bytes) {
  const u64 begin_ns = host_clock_ns();
  const int result = forward_collective(call, stock);
  if (result == MPI_SUCCESS) observe_call(call.kind, call.main_buffer(), bytes, begin_ns);
  return result;
}

int run_valid_collective(const PlacedCall& call, MpiWrapper* known, const StockCollective& stock) {
  const u64 bytes = call.main_buffer().bytes();
  const CollectiveChoice choice = choose_for(call, bytes, known);
  own_figures().count(Library::mpi, call.kind, choice.outcome, bytes);
  if (choice.outcome == Outcome::compressed) {
    run_compressed(call, choice);
    return MPI_SUCCESS;
  }
  return choice.outcome == Outcome::observed && bytes >= least_observed_bytes
             ? observe_collective(call, stock, bytes)
             : forward_collective(call, stock);
}

}  // namespace

[[gnu::flatten]] int run_collective(const MpiCall& call, const StockCollective& stock) {
  return guarded(call.comm, [&] {
    const messages::Away away;
    MpiWrapper* const known = known_wrapper_of(call.comm);
    if (known != nullptr ||
        (mpi_is_running() && call.comm != MPI_COMM_NULL && call.comm != MPI_Comm{})) {
      if (const PlacedCall placed(call, known); placed.is_valid())
        return run_valid_collective(placed, known, stock);
    }
    own_figures().count(Library::mpi, call.kind, Outcome::unserved, 0);
    return stock(call.send.start, const_cast<void*>(call.receive.start));
  });
}

// MPI has taken the communicator, so it answers what PlacedCall asks.
void count_started(const MpiCall& call) {
  const PlacedCall placed(call, known_wrapper_of(call.comm));
  own_figures().count(Library::mpi, call.kind, Outcome::non_blocking,
                      placed.is_valid() ? placed.main_buffer().bytes() : 0);
}

}  // namespace venturi::dropin
