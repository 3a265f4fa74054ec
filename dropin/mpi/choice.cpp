#include "dropin/mpi/choice.hpp"

#include <algorithm>
#include <initializer_list>

#include "comm/routing/trial/finding.hpp"
#include "dropin/mpi/datatype.hpp"

namespace venturi::dropin {
namespace {

bool is_among(MPI_Datatype type, std::initializer_list<MPI_Datatype> types) {
  return std::ranges::count(types, type) > 0;
}

int size_of(MPI_Datatype type) {
  int size = 0;
  PMPI_Type_size(type, &size);
  return size;
}

std::optional<ElementType> number_type(MPI_Datatype type) {
  using enum ElementType;
  const int size = size_of(type);
  if (is_among(type, {MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION})) {
    return size == 4 ? std::optional(f32) : size == 8 ? std::optional(f64) : std::nullopt;
  }
  if (is_among(type, {MPI_SIGNED_CHAR, MPI_INT8_T})) return i8;
  if (is_among(type, {MPI_UNSIGNED_CHAR, MPI_UINT8_T})) return u8;
  if (size != 4 && size != 8) return std::nullopt;
  if (is_among(type, {MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT32_T, MPI_INT64_T, MPI_INTEGER}))
    return size == 4 ? i32 : i64;
  if (is_among(type, {MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT32_T,
                      MPI_UINT64_T}))
    return size == 4 ? u32 : u64;
  return std::nullopt;
}

/// A predefined pair such as MPI_DOUBLE_INT has padding.
bool is_predefined_and_dense(MPI_Datatype type) {
  MPI_Aint lowest = 0;
  MPI_Aint extent = 0;
  PMPI_Type_get_extent(type, &lowest, &extent);
  return is_predefined(type) && extent == size_of(type);
}

}  // namespace

Circumstances::Circumstances(std::span<const Member> members) {
  for (const Member& member : members) {
    for (bool Member::* flag :
         {&Member::refuses, &Member::insists, &Member::deterministic, &Member::outruns_cpu,
          &Member::has_gpu, &Member::lacks_cuda_awareness}) {
      any_.*flag = any_.*flag || member.*flag;
    }
    one_machine_ = one_machine_ && member.host == members.front().host;
  }
  verdicts_.fill(members.front().verdict);
}

bool Circumstances::must_run(OperationKind kind) const {
  return any_.deterministic && is_reduction(kind);
}

Outcome Circumstances::outcome(OperationKind kind, bool on_device, u64 bytes) const {
  if (any_.refuses) return Outcome::unserved;
  if (must_run(kind)) return Outcome::compressed;
  if (!any_.insists) {
    if (one_machine_ && (!on_device || !any_.lacks_cuda_awareness)) return Outcome::one_machine;
    if (!on_device && any_.outruns_cpu) return Outcome::fast_link;
  }
  const std::optional<Verdict>& known = verdict(on_device);
  if (!known || known->takes(verdict_kind_of(kind), bytes)) return Outcome::compressed;
  return known->ever_takes(verdict_kind_of(kind)) ? Outcome::small : Outcome::slower;
}

Outcome Circumstances::best_outcome(OperationKind kind, u64 bytes) const {
  if (any_.has_gpu && outcome(kind, true, bytes) == Outcome::compressed) return Outcome::compressed;
  return outcome(kind, false, bytes);
}

bool VoteThrottle::skips() {
  if (to_skip_ == 0) return false;
  --to_skip_;
  return true;
}

// The gaps vary, or a program's own period could hide all its large calls in them.
void VoteThrottle::note(bool is_compressed) {
  constexpr u32 patience = 16;
  constexpr u32 usual_gap = 48;
  in_vain_ = is_compressed ? 0 : in_vain_ + 1;
  if (in_vain_ >= patience) to_skip_ = usual_gap + static_cast<u32>(gaps_() % patience);
}

Vote Vote::merged(MPI_Comm comm) const {
  Vote all;
  check_handled(PMPI_Allreduce(this, &all, sizeof(Vote) / sizeof(u64), MPI_INT64_T, MPI_MAX, comm));
  return all;
}

std::optional<ElementType> element_type_of(MPI_Datatype type) {
  if (const std::optional<ElementType> number = number_type(type)) return number;
  return is_predefined_and_dense(type) ? std::optional(ElementType::u8) : std::nullopt;
}

std::optional<ElementType> reduced_type_of(MPI_Datatype type, MPI_Op op) {
  using enum ElementType;
  const std::optional<ElementType> number = number_type(type);
  // Where ours would wrap around, Open MPI's vector code saturates.
  if (op == MPI_SUM) return number == i8 || number == u8 ? std::nullopt : number;
  if (op == MPI_PROD) return number;
  // MPIs have their own ways with NaNs, and some compare unsigned numbers as signed ones.
  return reduce_op_of(op) && (number == i8 || number == i32 || number == i64) ? number
                                                                              : std::nullopt;
}

std::optional<ReduceOp> reduce_op_of(MPI_Op op) {
  if (op == MPI_SUM) return ReduceOp::sum;
  if (op == MPI_PROD) return ReduceOp::prod;
  if (op == MPI_MAX) return ReduceOp::max;
  return op == MPI_MIN ? std::optional(ReduceOp::min) : std::nullopt;
}

}  // namespace venturi::dropin
