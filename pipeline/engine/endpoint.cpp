#include "pipeline/engine/endpoint.hpp"

namespace venturi::engine {

Error to_error(const Failure& failure, int rank) {
  using enum Failure::Kind;
  const std::string who = concat("rank ", failure.rank);
  const std::string where = concat(" in the ", describe(failure.ours), ", after ",
                                   failure.done_bytes, " of their ", failure.stage_bytes, " bytes");
  switch (failure.kind) {
    case mismatch:
      return Error(Status::invalid_argument,
                   describe_mismatch(failure.rank, failure.ours, failure.peer, failure.theirs));
    case corrupt_frame:
      return Error(Status::remote_error, who, " cannot decode a frame",
                   failure.peer == nobody ? "" : concat(" from rank ", failure.peer), " of the ",
                   describe(failure.ours), ": ", codec::describe(failure.fault));
    case timeout:
      return Error(Status::remote_error, who, " timed out (VENTURI_TIMEOUT) waiting for rank ",
                   failure.peer, where);
    case aborted:
      if (failure.rank == rank) return Error(Status::invalid_usage, "the communicator was aborted");
      return Error(Status::remote_error, who, " aborted its communicator");
    default:
      return Error(Status::remote_error, who, " waited for rank ", failure.peer, where, ", but it ",
                   failure.kind == departed ? "destroyed its communicator" : "failed or exited");
  }
}

}  // namespace venturi::engine
