#include "tests/differential/mpi_collectives_data.hpp"

#include "comm/routing/tuning.hpp"

namespace venturi::test::collectives {
namespace {

/// Associative, but not commutative: the last byte that is odd wins.
// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's.
void last_odd(void* earlier, void* later, int* count, MPI_Datatype* type) {
  int size = 0;
  MPI_Type_size(*type, &size);
  for (int i = 0; i < *count * size; ++i) {
    u8& byte = static_cast<u8*>(later)[i];
    byte = byte % 2 == 1 ? byte : static_cast<u8*>(earlier)[i];
  }
}

}  // namespace

Operator draw_operator(Dice& dice, const Number& number) {
  static const MPI_Op own = [] {
    MPI_Op made = MPI_OP_NULL;
    MPI_Op_create(last_odd, 0, &made);
    return made;
  }();
  const Operator sum{"sum", MPI_SUM, ReduceOp::sum};
  return dice.pick(std::array<Operator, 8>{{sum,
                                            sum,
                                            sum,
                                            {"product", MPI_PROD, ReduceOp::prod},
                                            {"min", MPI_MIN},
                                            {"max", MPI_MAX},
                                            {"own", own},
                                            number.is_real() ? sum : Operator{"xor", MPI_BXOR}}});
}

int draw_count(Dice& dice, size_t unit) {
  const auto reaching = [&](size_t bytes) { return static_cast<int>(ceil_div(bytes, unit)); };
  const int threshold = reaching(tuning::hand_over_between_hosts);
  if (dice.one_in(60))
    return reaching(tuning::cpu_chunk_bytes) * (1 + dice.below(3)) + dice.below(3) - 1;
  return dice.pick(std::array{dice.below(3), dice.below(threshold), threshold - 1, threshold,
                              threshold + 1, threshold + dice.below(threshold / 2),
                              threshold + dice.below(threshold / 2)});
}

}  // namespace venturi::test::collectives
