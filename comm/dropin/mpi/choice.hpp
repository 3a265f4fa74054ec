// Whether a large MPI call is compressed. Ranks can differ in their types and in where their
// buffers are, so they vote.
#pragma once

#include <mpi.h>

#include <optional>
#include <span>

#include "base/element_type.hpp"
#include "comm/dropin/tally.hpp"
#include "pipeline/operation.hpp"

namespace venturi::dropin {

/// What a rank says of itself when the job starts.
struct Member {
  u64 host = 0;
  bool refuses = false;  ///< Its options are bad, or a profiler must see its calls.
  bool insists = false;  ///< VENTURI_LINK=mpi
  bool deterministic = false;
  bool outruns_cpu = false;  ///< Its network is too fast for the CPU codec.
  bool has_gpu = false;
  bool lacks_cuda_awareness = false;
};

/// What all ranks of a communicator know without asking each other.
class Circumstances {
 public:
  explicit Circumstances(std::span<const Member> members);

  /// Whether calls of this kind are ours whatever their size.
  [[nodiscard]] bool must_run(OperationKind kind) const;

  /// For a call that all ranks can serve, and in which some or none have device buffers.
  [[nodiscard]] Outcome outcome(OperationKind kind, bool on_device) const;

  /// Compressed, if any call of this kind could be.
  [[nodiscard]] Outcome best_outcome(OperationKind kind) const;

 private:
  Member any_;  ///< Each flag is set if any member's is.
  bool one_machine_ = true;
  size_t operands_ = 0;  ///< The most in one step of an allreduce.
};

/// One rank's view of a call. Merged, each field is the greatest of all ranks'.
struct Vote {
  /// The greatest of a number and of its complement show whether all ranks gave the same.
  struct Shared {
    u64 value = 0;
    u64 complement = 0;

    Shared() = default;
    explicit Shared(u64 own) : value(own), complement(~own) {}
    [[nodiscard]] bool is_agreed() const { return value == ~complement; }
  };

  u64 refuses = 0;
  u64 on_device = 0;
  u64 needs_creation = 0;  ///< It has no communicator of ours that reaches its buffers.
  Shared bytes;
  Shared form;  ///< The type, the operator and the root.

  /// Collective.
  [[nodiscard]] Vote merged(MPI_Comm comm) const;

  /// Of a merged vote.
  [[nodiscard]] bool is_unanimous() const {
    return refuses == 0 && bytes.is_agreed() && form.is_agreed();
  }
};

/// A call of ours on the program's communicator failed, so MPI has run the error handler already.
struct HandledError {
  int code;
};

inline void check_handled(int code) {
  if (code != MPI_SUCCESS) throw HandledError{code};
}

/// Null for a derived type. Bytes serve for those that we do not know.
std::optional<ElementType> element_type_of(MPI_Datatype type);

/// Null if this reduction is MPI's to run.
std::optional<ElementType> reduced_type_of(MPI_Datatype type, MPI_Op op);

std::optional<ReduceOp> reduce_op_of(MPI_Op op);

}  // namespace venturi::dropin
