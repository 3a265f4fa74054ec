#include "comm/dropin/mpi/choice.hpp"

#include <algorithm>
#include <initializer_list>

#include "pipeline/links/mpi.hpp"

namespace venturi::dropin {
namespace {

bool is_among(MPI_Datatype type, std::initializer_list<MPI_Datatype> types) {
  return std::ranges::count(types, type) > 0;
}

std::optional<ElementType> number_type(MPI_Datatype type, int size) {
  using enum ElementType;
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
bool is_predefined_and_dense(MPI_Datatype type, int size) {
  int integers = 0;
  int addresses = 0;
  int types = 0;
  int combiner = 0;
  PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
  MPI_Aint lowest = 0;
  MPI_Aint extent = 0;
  PMPI_Type_get_extent(type, &lowest, &extent);
  return combiner == MPI_COMBINER_NAMED && extent == size;
}

}  // namespace

Vote Vote::merged(MPI_Comm comm) const {
  Vote all;
  check_mpi(PMPI_Allreduce(this, &all, sizeof(Vote) / sizeof(u64), MPI_UINT64_T, MPI_MAX, comm),
            "MPI_Allreduce");
  return all;
}

Outcome Vote::outcome() const {
  if (refuses != 0 || type != ~inverted_type) return Outcome::unserved;
  if (insists != 0) return Outcome::compressed;
  const bool mpi_reaches_buffers = on_device == 0 || lacks_cuda_awareness == 0;
  if (host == ~inverted_host && mpi_reaches_buffers) return Outcome::one_machine;
  return on_device == 0 && outruns_cpu != 0 ? Outcome::fast_link : Outcome::compressed;
}

std::optional<ElementType> element_type_of(MPI_Datatype type, bool reduces) {
  int size = 0;
  PMPI_Type_size(type, &size);
  if (const std::optional<ElementType> number = number_type(type, size)) return number;
  return !reduces && is_predefined_and_dense(type, size) ? std::optional(ElementType::u8)
                                                         : std::nullopt;
}

std::optional<ReduceOp> reduce_op_of(MPI_Op op) {
  if (op == MPI_SUM) return ReduceOp::sum;
  if (op == MPI_PROD) return ReduceOp::prod;
  if (op == MPI_MAX) return ReduceOp::max;
  return op == MPI_MIN ? std::optional(ReduceOp::min) : std::nullopt;
}

}  // namespace venturi::dropin
