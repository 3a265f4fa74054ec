#include "tools/support/reference.hpp"

#include <algorithm>
#include <cmath>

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
  if (op == ReduceOp::sum || op == ReduceOp::avg) return a + b;
  if (a == 0 && b == 0) return std::signbit(a) == (op == ReduceOp::min) ? a : b;
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
  return op == ReduceOp::min ? std::min(a, b) : std::max(a, b);
}

template <class Real>
u64 reduce_floats(ElementType type, ReduceOp op, std::span<const u64> operands) {
  auto total = static_cast<Real>(float_value(type, operands.front()));
  for (const u64 bits : operands.subspan(1)) {
    total = combine_reals(op, total, static_cast<Real>(float_value(type, bits)));
  }
  if (op == ReduceOp::avg) total /= static_cast<Real>(operands.size());
  return float_bits(type, total);
}

u64 reduce_integers(ElementType type, ReduceOp op, std::span<const u64> operands) {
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

Bytes reference_reduce(ElementType type, ReduceOp op, std::span<const Bytes> operands) {
  Bytes result = operands.front();
  if (operands.size() == 1) return result;
  const auto reduce = type == ElementType::f64 ? reduce_floats<double>
                      : is_float(type)         ? reduce_floats<float>
                                               : reduce_integers;
  std::vector<u64> column(operands.size());
  for (size_t index = 0; index < result.size() / element_bytes(type); ++index) {
    std::ranges::transform(operands, column.begin(),
                           [&](const Bytes& operand) { return element_at(type, operand, index); });
    set_element(type, result, index, reduce(type, op, column));
  }
  return result;
}

bool within_rounding(ElementType type, ReduceOp op, std::span<const Bytes> operands, size_t index,
                     u64 bits) {
  if (!is_float(type)) return false;
  const auto count = static_cast<double>(operands.size());
  const bool product = op == ReduceOp::prod;
  double exact = std::nan("");
  double reach = product ? 1 : 0;  // No partial result is greater.
  for (const Bytes& operand : operands) {
    const double value = float_value(type, element_at(type, operand, index));
    exact = &operand == operands.data() ? value : combine_reals(op, exact, value);
    reach = product ? reach * std::max(1.0, std::fabs(value)) : reach + std::fabs(value);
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
  const double divisor = op == ReduceOp::avg ? count : 1;
  return std::fabs(actual - exact / divisor) <= count * (step + underflow);
}

}  // namespace venturi::support
