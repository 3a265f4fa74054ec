#include <algorithm>
#include <cfenv>
#include <cmath>

#include "tests/codec/coder.hpp"

namespace venturi::test {
namespace {

Bytes reference(ElementType type, ReduceOp op, const std::vector<Bytes>& operands) {
  return support::reference_reduce({type, op, varied_factors(type, operands.size())}, operands);
}

/// Every other operand goes in as a frame.
Bytes reduce(ElementType type, ReduceOp op, const std::vector<Bytes>& operands) {
  std::vector<Input> inputs;
  const auto count = static_cast<u32>(operands.size());
  for (const Bytes& operand : operands) {
    const bool as_frame = inputs.size() % 2 == 0;
    inputs.push_back({as_frame ? cpu_coder.encode(type, operand) : operand, as_frame,
                      varied_factors(type, count)[inputs.size()]});
  }
  const codec::Work work{.bytes = operands.front().size(),
                         .type = type,
                         .op = op,
                         .scaling = {count, op == ReduceOp::avg ? count : 1}};
  const Outputs outputs = Coder().run(work, inputs, true, true);
  if (Coder().space != MemorySpace::host)
    CHECK(tile_difference(outputs.frame, type, outputs.buffer) == "");
  CHECK(difference(cpu_coder.decode(outputs.frame, work.bytes), outputs.buffer) == "");
  return outputs.buffer;
}

/// Reduces single elements, with the codec and with the reference, which must agree.
u64 reduce_bits(ElementType type, ReduceOp op, const std::vector<u64>& elements) {
  std::vector<Bytes> operands;
  for (const u64 bits : elements) {
    support::set_element(type, operands.emplace_back(element_bytes(type)), 0, bits);
  }
  const Bytes result = reduce(type, op, operands);
  CHECK(difference(result, reference(type, op, operands)) == "");
  return support::element_at(type, result, 0);
}

}  // namespace

TEST_CASE("every type and operator gives the reference's bits", "[codec][sanitize]") {
  const ElementType type = GENERATE(from_range(all_types()));
  const ReduceOp op = GENERATE(from_range(all_ops()));
  CAPTURE(name_of(type), name_of(op));
  std::vector<Bytes> operands(2 + static_cast<size_t>(op) % 3 + (op == ReduceOp::avg ? 4 : 0));
  u64 seed = 100 * static_cast<u64>(op);
  for (Bytes& operand : operands) {
    operand = varied_data(type, 60 * kib / element_bytes(type) + 3, ++seed);
  }
  CHECK(difference(reduce(type, op, operands), reference(type, op, operands)) == "");
}

TEST_CASE("narrow floats round as the reference does, from every value", "[codec]") {
  const ElementType type =
      GENERATE(ElementType::bf16, ElementType::f16, ElementType::e4m3, ElementType::e5m2);
  const ReduceOp op = GENERATE(from_range(all_ops()));
  CAPTURE(name_of(type), name_of(op));
  constexpr size_t count = 65536;  // Every 16-bit value, or every pair of 8-bit ones.
  std::vector<Bytes> operands(2, support::random_bytes(count * element_bytes(type), 9));
  for (size_t i = 0; i < count; ++i) {
    support::set_element(type, operands[0], i, i);
    if (element_bytes(type) == 1) support::set_element(type, operands[1], i, i >> 8);
  }
  CHECK(difference(reduce(type, op, operands), reference(type, op, operands)) == "");
}

TEST_CASE("reductions give the answers of docs/numerics.md", "[codec]") {
  using enum ReduceOp;
  // 2048 + 1 + 1 in f16 would stay 2048 if each sum were rounded.
  CHECK(reduce_bits(ElementType::f16, sum, {0x6800, 0x3C00, 0x3C00}) == 0x6801);
  CHECK(reduce_bits(ElementType::f16, sum, {0x7BFF, 0x7BFF}) == 0x7C00);
  CHECK(reduce_bits(ElementType::f16, avg, {0x7BFF, 0x7BFF}) == 0x7BFF);
  CHECK(reduce_bits(ElementType::bf16, sum, {0x8000, 0x8000}) == 0x8000);
  CHECK(reduce_bits(ElementType::bf16, sum, {0x7F80, 0xFF80}) == 0x7FFF);
  CHECK(reduce_bits(ElementType::f32, sum, {0x4B800000, 0x3F800000, 0xCB800000}) == 0);
  CHECK(reduce_bits(ElementType::f32, sum, {0x4B800000, 0xCB800000, 0x3F800000}) == 0x3F800000);
  CHECK(reduce_bits(ElementType::f32, sum, {1, 2}) == 3);
  CHECK(reduce_bits(ElementType::f32, min, {0, 0x80000000}) == 0x80000000);
  CHECK(reduce_bits(ElementType::f32, max, {0x80000000, 0}) == 0);
  CHECK(reduce_bits(ElementType::f32, max, {0xFFC00001, 0x7FC00002}) == 0x7FFFFFFF);
  CHECK(reduce_bits(ElementType::e4m3, sum, {0x7E, 0x7E}) == 0x7E);
  CHECK(reduce_bits(ElementType::e5m2, sum, {0xFB, 0xFB}) == 0xFB);
  CHECK(reduce_bits(ElementType::e5m2, sum, {0x7C, 0x3C}) == 0x7C);
  CHECK(reduce_bits(ElementType::i8, sum, {127, 1}) == 0x80);
  CHECK(reduce_bits(ElementType::i32, avg, {0xFFFFFFFC, 1}) == 0xFFFFFFFF);
  CHECK(reduce_bits(ElementType::u32, max, {0xFFFFFFFC, 1}) == 0xFFFFFFFC);
}

TEST_CASE("min and max pass over a NaN in every order", "[codec]") {
  const ElementType type = GENERATE(from_range(float_types()));
  const auto bits = [&](double value) { return support::float_bits(type, value); };
  std::vector<u64> elements = {bits(1), bits(3), bits(4), bits(std::nan(""))};
  do {
    CHECK(reduce_bits(type, ReduceOp::min, elements) == bits(1));
    CHECK(reduce_bits(type, ReduceOp::max, elements) == bits(4));
  } while (std::ranges::next_permutation(elements).found);
}

TEST_CASE("the program's rounding mode neither matters nor changes", "[codec]") {
  const std::vector<Bytes> operands = {support::tensor_like(ElementType::f32, 1000, 1),
                                       support::tensor_like(ElementType::f32, 1000, 2)};
  const Bytes expected = reference(ElementType::f32, ReduceOp::sum, operands);
  std::fesetround(FE_UPWARD);
  const Bytes result = reduce(ElementType::f32, ReduceOp::sum, operands);
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  CHECK(difference(result, expected) == "");
}

}  // namespace venturi::test
