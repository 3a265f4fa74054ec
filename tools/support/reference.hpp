// What a reduction must give, worked out plainly and with none of the library's arithmetic.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/element_type.hpp"

namespace venturi::support {

using Bytes = std::vector<u8>;

/// The value of a float element's bits.
double float_value(ElementType type, u64 bits);

/// The bits of the nearest element of a float type, by the rules of docs/numerics.md.
u64 float_bits(ElementType type, double value);

u64 element_at(ElementType type, std::span<const u8> elements, size_t index);
void set_element(ElementType type, std::span<u8> elements, size_t index, u64 bits);

struct Reduction {
  ElementType type{};
  ReduceOp op{};
  std::vector<u64> factors;  ///< By rank, for `premul_sum`.
  std::vector<u64> hosts;    ///< By rank, equal for ranks of one host. Empty if all have one.
  std::optional<int> root;   ///< For the rooted `reduce`.
  /// By rank, as a communicator's statistics have them. If empty, the islands are the hosts.
  std::vector<u64> islands;
};

/// `operands` is by rank, and all are of one length.
Bytes reference_reduce(const Reduction& reduction, std::span<const Bytes> operands);

inline Bytes reference_reduce(ElementType type, ReduceOp op, std::span<const Bytes> operands) {
  return reference_reduce({type, op}, operands);
}

/// Element `index` of a reduction of floats, worked out in f64.
double unrounded(const Reduction& reduction, std::span<const Bytes> operands, size_t index);

/// Whether element `index` of the reduction can be `bits` if the operands come in another order and
/// are rounded at each hop, as NCCL's are.
bool within_rounding(const Reduction& reduction, std::span<const Bytes> operands, size_t index,
                     u64 bits);

}  // namespace venturi::support
