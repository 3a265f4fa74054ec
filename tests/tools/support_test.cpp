// The benchmark's checks can fail.
#include "tests/harness/harness.hpp"

namespace venturi::test {

TEST_CASE("wrong elements are counted wherever they are", "[tools][checks]") {
  const Bytes period = support::random_bytes(4004, 1);
  const size_t bytes = 3 * mib + 4;
  const size_t start = 12;
  const Buffer buffer(memory_under_test(), start + bytes);
  const auto wrong = [&] { return buffer.count_wrong(period, bytes, ElementType::f32, {}, start); };
  const auto flip = [&](size_t offset) {
    buffer.write(start + offset, Bytes{static_cast<u8>(buffer.read(start + offset, 1)[0] ^ 1)});
  };
  buffer.repeat(period, bytes, start);
  CHECK(wrong() == 0);

  SECTION("alone") {
    flip(GENERATE_COPY(size_t{0}, period.size(), 2 * mib + 1, bytes - 1));
    CHECK(wrong() == 1);
  }
  SECTION("together") {
    for (const size_t offset : {size_t{0}, size_t{1}, 2 * mib, bytes - 1}) flip(offset);
    CHECK(wrong() == 3);
  }
  SECTION("the same in every period, of which the last is cut short") {
    Bytes other = period;
    other.front() ^= 1;
    other.back() ^= 1;
    buffer.repeat(other, bytes, start);
    CHECK(wrong() == 2 * (bytes / period.size()) + 1);
  }
}

TEST_CASE("rounding at each hop is excused, and a missing operand is not", "[tools]") {
  constexpr ElementType type = ElementType::bf16;
  constexpr size_t count = 10000;
  const ReduceOp op = GENERATE(ReduceOp::sum, ReduceOp::prod, ReduceOp::max);
  const std::vector<Bytes> operands = {support::tensor_like(type, count, 1),
                                       support::tensor_like(type, count, 2),
                                       support::tensor_like(type, count, 3)};
  const Bytes partial = support::reference_reduce(type, op, std::span(operands).subspan(1));
  const Bytes by_hops = support::reference_reduce(type, op, std::vector{partial, operands[0]});
  const Bytes expected = support::reference_reduce(type, op, operands);
  const auto wrong_in = [&](const Bytes& result) {
    return Buffer(MemorySpace::host, result)
        .count_wrong(expected, result.size(), type, [&](size_t index, u64 bits) {
          return support::within_rounding({type, op}, operands, index, bits);
        });
  };
  CHECK((by_hops != expected) == (op != ReduceOp::max));
  CHECK(wrong_in(by_hops) == 0);
  CHECK(wrong_in(partial) > count / 4);
}

TEST_CASE("the reference converts floats as their standards do", "[tools]") {
  CHECK(support::float_bits(ElementType::f32, 0.1) == same_bits<u32>(0.1F));
  CHECK(support::float_bits(ElementType::f64, -4e-320) == same_bits<u64>(-4e-320));
  CHECK(support::float_bits(ElementType::bf16, 1.00390625) == 0x3F80);
  CHECK(support::float_bits(ElementType::f16, 65519) == 0x7BFF);
  CHECK(support::float_bits(ElementType::f16, 65520) == 0x7C00);
  CHECK(support::float_value(ElementType::f16, 1) == 0x1p-24);
  CHECK(support::float_value(ElementType::e4m3, 0x7E) == 448);
  CHECK(support::float_value(ElementType::e5m2, 0xFB) == -57344);
}

}  // namespace venturi::test
