// The benchmark's checks can fail.
#include "tests/harness/harness.hpp"

namespace venturi::test {

TEST_CASE("wrong elements are counted wherever they are", "[tools]") {
  const Bytes period = support::random_bytes(4004, 1);
  const size_t bytes = 3 * mib + 4;
  const Buffer buffer(MemorySpace::host, bytes);
  buffer.repeat(period, bytes);
  CHECK(buffer.count_wrong(period, bytes, ElementType::f32) == 0);
  for (const size_t offset : {size_t{0}, size_t{1}, 2 * mib, bytes - 1}) buffer.data()[offset] ^= 1;
  CHECK(buffer.count_wrong(period, bytes, ElementType::f32) == 3);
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
