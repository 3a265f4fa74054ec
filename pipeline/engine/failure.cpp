#include "pipeline/engine/failure.hpp"

namespace venturi::engine {

std::string describe_wait(const Failure& wait) {
  using enum Failure::Phase;
  if (wait.phase == stream) return "the earlier work on its stream";
  if (wait.peer == nobody) return "its own GPU or link";
  const std::string operation = describe(wait.ours);
  if (wait.phase == joining) return concat("rank ", wait.peer, " to join the ", operation);
  if (wait.phase == last_frames)
    return concat("rank ", wait.peer, " to take the last frames of the ", operation);
  if (wait.stage_bytes == 0) return concat("rank ", wait.peer, " in the ", operation);
  return concat("rank ", wait.peer, " in the ", operation, ", after ", wait.done_bytes,
                " of their ", wait.stage_bytes, " bytes");
}

Error to_error(const Failure& failure, int rank) {
  using enum Failure::Kind;
  const std::string who = concat("rank ", failure.rank);
  switch (failure.kind) {
    case mismatch:
      return Error(Status::invalid_argument,
                   describe_mismatch(failure.rank, failure.ours, failure.peer, failure.theirs));
    case corrupt_frame:
      return Error(Status::remote_error, who, " cannot decode a frame",
                   failure.peer == nobody ? "" : concat(" from rank ", failure.peer), " of the ",
                   describe(failure.ours), ": ", codec::describe(failure.fault));
    case timeout:
      return Error(Status::remote_error, who, " timed out (VENTURI_TIMEOUT) waiting for ",
                   describe_wait(failure));
    case aborted:
      if (failure.rank == rank) return Error(Status::invalid_usage, "the communicator was aborted");
      return Error(Status::remote_error, who, " aborted its communicator");
    default:
      return Error(Status::remote_error, who, " waited for ", describe_wait(failure), ", but it ",
                   failure.kind == departed ? "destroyed its communicator" : "failed or exited");
  }
}

}  // namespace venturi::engine
