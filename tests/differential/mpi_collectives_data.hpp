// The operators and sizes of a generated collective.
#pragma once

#include <optional>

#include "tests/differential/mpi_data.hpp"

namespace venturi::test::collectives {

struct Operator {
  const char* name;
  MPI_Op op;
  std::optional<ReduceOp> rounding;  ///< If floats depend on the order under it.
};

Operator draw_operator(Dice& dice, const Number& number);

/// The elements of one block, for a message of `unit` bytes an element.
int draw_count(Dice& dice, size_t unit);

}  // namespace venturi::test::collectives
