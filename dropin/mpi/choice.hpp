// Whether a large MPI call is compressed. Ranks can differ in their types and in where their
// buffers are, so they vote.
#pragma once

#include <mpi.h>

#include <optional>
#include <random>
#include <span>

#include "base/element_type.hpp"
#include "base/verdict.hpp"
#include "dropin/tally.hpp"
#include "pipeline/plan/operation.hpp"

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
  std::optional<Verdict> verdict;  ///< One that needs no trial.
};

/// What all ranks of a communicator know without asking each other.
class Circumstances {
 public:
  explicit Circumstances(std::span<const Member> members);

  /// Whether calls of this kind are ours whatever their size.
  [[nodiscard]] bool must_run(OperationKind kind) const;

  /// Whether a kind that votes in vain may do so less often.
  [[nodiscard]] bool may_skip_votes(OperationKind kind) const {
    return !any_.insists && !must_run(kind);
  }

  [[nodiscard]] bool lacks_cuda_awareness() const { return any_.lacks_cuda_awareness; }

  [[nodiscard]] const std::optional<Verdict>& verdict(bool on_device) const {
    return verdicts_.at(on_device ? 1 : 0);
  }
  void set_verdict(bool on_device, const Verdict& verdict) {
    verdicts_.at(on_device ? 1 : 0) = verdict;
  }

  /// For a call that all ranks can serve, and in which some or none have device buffers. `bytes` is
  /// what the verdict is asked about. Without a verdict, it is what the best one would give.
  [[nodiscard]] Outcome outcome(OperationKind kind, bool on_device, u64 bytes = any_size) const;

  /// Compressed, if such a call could be, wherever its buffers are.
  [[nodiscard]] Outcome best_outcome(OperationKind kind, u64 bytes = any_size) const;

 private:
  static constexpr u64 any_size = Verdict::never - 1;

  std::array<std::optional<Verdict>, 2> verdicts_;
  Member any_;  ///< Each flag is set if any member's is.
  bool one_machine_ = true;
};

/// Spares a kind of call most of its votes while they all end in forwarding. It depends only on
/// earlier votes, which the ranks share.
class VoteThrottle {
 public:
  /// Counts a call that would vote, and returns whether it is forwarded without.
  bool skips();
  void note(bool is_compressed);

 private:
  u32 in_vain_ = 0;
  u32 to_skip_ = 0;
  std::minstd_rand gaps_;  // NOLINT(cert-msc*): all ranks need the same.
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
  u64 wanted_bytes = 0;    ///< What the verdict is asked about, or 0 if the call is too small.
  Shared sizes;            ///< Those that all ranks are given, or their digest.
  Shared form;             ///< The type, the operator and the root.

  /// Collective.
  [[nodiscard]] Vote merged(MPI_Comm comm) const;

  /// Of a merged vote.
  [[nodiscard]] bool is_unanimous() const {
    return refuses == 0 && sizes.is_agreed() && form.is_agreed();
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
