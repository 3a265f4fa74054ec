#include "tools/support/reference.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace venturi::support {
namespace {

struct FloatFormat {
  int exponent_bits;
  int mantissa_bits;

  [[nodiscard]] int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] u64 sign() const { return u64{1} << (exponent_bits + mantissa_bits); }
  [[nodiscard]] u64 one_exponent() const { return u64{1} << mantissa_bits; }
  [[nodiscard]] u64 nan() const { return sign() - 1; }
  [[nodiscard]] u64 infinity() const { return sign() - one_exponent(); }
};

FloatFormat format_of(ElementType type) {
  switch (type) {
    case ElementType::f16: return {5, 10};
    case ElementType::bf16: return {8, 7};
    case ElementType::f32: return {8, 23};
    case ElementType::f64: return {11, 52};
    case ElementType::e4m3: return {4, 3};
    default: return {5, 2};
  }
}

template <class Real>
Real combine_reals(ReduceOp op, Real a, Real b) {
  if (op == ReduceOp::prod) return a * b;
  if (op != ReduceOp::min && op != ReduceOp::max) return a + b;
  if (a == 0 && b == 0) return std::signbit(a) == (op == ReduceOp::min) ? a : b;
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
  return op == ReduceOp::min ? std::min(a, b) : std::max(a, b);
}

/// What is combined before anything is rounded: the results of its `parts`, or without any the
/// inputs of its `ranks`. In a chain, it can have one part and then a rank.
struct Bracket {
  std::vector<size_t> ranks;
  std::vector<Bracket> parts;
};

std::vector<u64> islands_of(const Reduction& reduction, size_t ranks) {
  if (!reduction.islands.empty()) return reduction.islands;
  std::map<u64, u64> numbers;
  std::vector<u64> islands;
  islands.reserve(ranks);
  for (const u64 host : reduction.hosts)
    islands.push_back(numbers.try_emplace(host, numbers.size() + 1).first->second);
  return numbers.size() <= 1 || numbers.size() == ranks ? std::vector<u64>(ranks) : islands;
}

Bracket brackets_of(std::span<const u64> islands) {
  Bracket all;
  for (size_t rank = 0; rank < islands.size(); ++rank) {
    Bracket* bracket = &all;
    for (u64 path = islands[rank]; path != 0; path >>= 8) {
      bracket->parts.resize(std::max<size_t>(bracket->parts.size(), path & 0xFF));
      bracket = &bracket->parts[(path & 0xFF) - 1];
    }
    bracket->ranks.push_back(rank);
  }
  return all;
}

std::vector<size_t> ranks_in(const Bracket& bracket) {
  std::vector<size_t> ranks = bracket.ranks;
  for (const Bracket& part : bracket.parts)
    std::ranges::copy(ranks_in(part), std::back_inserter(ranks));
  return ranks;
}

Bracket chain_of(Bracket all, size_t root) {
  const auto end_at_root = [&](std::vector<size_t>& ranks) {
    while (ranks.back() != root) std::ranges::rotate(ranks, ranks.begin() + 1);
  };
  if (!all.parts.empty() &&
      std::ranges::all_of(all.parts, [](const Bracket& part) { return part.parts.empty(); })) {
    while (std::ranges::count(all.parts.back().ranks, root) == 0)
      std::ranges::rotate(all.parts, all.parts.begin() + 1);
    end_at_root(all.parts.back().ranks);
  }
  std::vector<size_t> ranks = ranks_in(all);
  end_at_root(ranks);
  Bracket chain;
  for (const size_t rank : ranks) {
    if (chain.ranks.size() + chain.parts.size() == 2) {
      Bracket earlier = std::exchange(chain, {});
      chain.parts.push_back(std::move(earlier));
    }
    chain.ranks.push_back(rank);
  }
  return chain;
}

template <class Real>
Real input_of(const Reduction& reduction, size_t rank, u64 bits) {
  const auto value = static_cast<Real>(float_value(reduction.type, bits));
  if (reduction.op != ReduceOp::premul_sum) return value;
  return value * static_cast<Real>(float_value(reduction.type, reduction.factors[rank]));
}

template <class Real>
u64 reduce_floats(const Reduction& reduction, const Bracket& bracket,
                  std::span<const u64> operands) {
  const ElementType type = reduction.type;
  std::optional<Real> total;
  const auto add = [&](Real value) {
    total = total ? combine_reals(reduction.op, *total, value) : value;
  };
  for (const size_t rank : bracket.ranks) add(input_of<Real>(reduction, rank, operands[rank]));
  if (total && reduction.op == ReduceOp::avg) *total /= static_cast<Real>(operands.size());
  for (const Bracket& part : bracket.parts)
    add(static_cast<Real>(float_value(type, reduce_floats<Real>(reduction, part, operands))));
  return float_bits(type, total.value_or(0));
}

u64 reduce_integers(const Reduction& reduction, const Bracket& /*bracket*/,
                    std::span<const u64> operands) {
  const ElementType type = reduction.type;
  const ReduceOp op = reduction.op;
  if (op == ReduceOp::premul_sum) {
    return std::inner_product(operands.begin(), operands.end(), reduction.factors.begin(), u64{0});
  }
  const bool is_signed =
      type == ElementType::i8 || type == ElementType::i32 || type == ElementType::i64;
  const u32 spare_bits = 64 - 8 * element_bytes(type);
  const auto value_of = [&](u64 bits) -> __int128 {
    if (is_signed) return static_cast<std::int64_t>(bits << spare_bits) >> spare_bits;
    return bits << spare_bits >> spare_bits;
  };
  u64 total = operands.front();
  for (const u64 bits : operands.subspan(1)) {
    if (op == ReduceOp::sum || op == ReduceOp::avg) total += bits;
    if (op == ReduceOp::prod) total *= bits;
    if (op == ReduceOp::max && value_of(bits) > value_of(total)) total = bits;
    if (op == ReduceOp::min && value_of(bits) < value_of(total)) total = bits;
  }
  return op == ReduceOp::avg ? static_cast<u64>(value_of(total) / std::ssize(operands)) : total;
}

}  // namespace

double float_value(ElementType type, u64 bits) {
  const FloatFormat format = format_of(type);
  const u64 magnitude = bits & format.nan();
  const auto exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  const u64 significand =
      magnitude % format.one_exponent() + (exponent > 0 ? format.one_exponent() : 0);
  double value = std::ldexp(static_cast<double>(significand),
                            std::max(exponent, 1) - format.bias() - format.mantissa_bits);
  if (type != ElementType::e4m3 && magnitude >= format.infinity()) {
    value = magnitude == format.infinity() ? HUGE_VAL : std::nan("");
  }
  if (magnitude == format.nan()) value = std::nan("");
  return (bits & format.sign()) != 0 ? -value : value;
}

u64 float_bits(ElementType type, double value) {
  const FloatFormat format = format_of(type);
  if (std::isnan(value)) return format.nan();
  const u64 sign = std::signbit(value) ? format.sign() : 0;
  const u64 largest = (type == ElementType::e4m3 ? format.nan() : format.infinity()) - 1;
  if (std::isinf(value)) return sign | (type == ElementType::e4m3 ? largest : format.infinity());
  const int exponent = std::max(std::ilogb(value), 1 - format.bias());
  const double steps =
      std::nearbyint(std::ldexp(std::fabs(value), format.mantissa_bits - exponent));
  const u64 magnitude = static_cast<u64>(exponent + format.bias() - 1) * format.one_exponent() +
                        static_cast<u64>(steps);
  if (magnitude <= largest) return sign | magnitude;
  return sign | (element_bytes(type) == 1 ? largest : format.infinity());
}

u64 element_at(ElementType type, std::span<const u8> elements, size_t index) {
  u64 bits = 0;
  std::memcpy(&bits, &elements[index * element_bytes(type)], element_bytes(type));
  return bits;
}

void set_element(ElementType type, std::span<u8> elements, size_t index, u64 bits) {
  std::memcpy(&elements[index * element_bytes(type)], &bits, element_bytes(type));
}

Bytes reference_reduce(const Reduction& reduction, std::span<const Bytes> operands) {
  const ElementType type = reduction.type;
  Bytes result = operands.front();
  if (operands.size() == 1 && reduction.op != ReduceOp::premul_sum) return result;
  Bracket all = brackets_of(islands_of(reduction, operands.size()));
  if (reduction.root) all = chain_of(std::move(all), static_cast<size_t>(*reduction.root));
  const auto reduce = type == ElementType::f64 ? reduce_floats<double>
                      : is_float(type)         ? reduce_floats<float>
                                               : reduce_integers;
  std::vector<u64> column(operands.size());
  for (size_t index = 0; index < result.size() / element_bytes(type); ++index) {
    std::ranges::transform(operands, column.begin(),
                           [&](const Bytes& operand) { return element_at(type, operand, index); });
    set_element(type, result, index, reduce(reduction, all, column));
  }
  return result;
}

double unrounded(const Reduction& reduction, std::span<const Bytes> operands, size_t index) {
  double total = 0;
  for (size_t rank = 0; rank < operands.size(); ++rank) {
    const auto input =
        input_of<double>(reduction, rank, element_at(reduction.type, operands[rank], index));
    total = rank == 0 ? input : combine_reals(reduction.op, total, input);
  }
  return reduction.op == ReduceOp::avg ? total / static_cast<double>(operands.size()) : total;
}

bool within_rounding(const Reduction& reduction, std::span<const Bytes> operands, size_t index,
                     u64 bits) {
  const ElementType type = reduction.type;
  const ReduceOp op = reduction.op;
  if (!is_float(type)) return false;
  const bool product = op == ReduceOp::prod;
  const double exact = unrounded(reduction, operands, index);
  double reach = product ? 1 : 0;  // No partial result is greater.
  for (size_t rank = 0; rank < operands.size(); ++rank) {
    const double size =
        std::fabs(input_of<double>(reduction, rank, element_at(type, operands[rank], index)));
    reach = product ? reach * std::max(1.0, size) : reach + size;
  }
  const double actual = float_value(type, bits);
  if (op == ReduceOp::min || op == ReduceOp::max) {
    return actual == exact || (std::isnan(actual) && std::isnan(exact));
  }
  // Where a partial result can overflow, the order decides what comes out.
  if (!(reach < float_value(type, format_of(type).infinity() - 1))) return true;
  const double step =
      std::ldexp(product ? std::fabs(exact) : reach, -format_of(type).mantissa_bits);
  const double underflow = float_value(type, 1) * (product ? reach : 1);
  return std::fabs(actual - exact) <= static_cast<double>(operands.size()) * (step + underflow);
}

}  // namespace venturi::support
