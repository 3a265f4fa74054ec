#include <random>

#include "tests/codec/coder.hpp"

namespace venturi::test {
namespace {

using codec::tile_bytes;

/// The GPU must write the CPU's very tiles, so each also decodes what the other wrote.
void check_round_trip(const Coder& coder, ElementType type, const Bytes& data) {
  CAPTURE(name_of(type), data.size(), coder.misalignment);
  const Bytes frame = coder.encode(type, data);
  CHECK(difference(coder.decode(frame, data.size()), data) == "");
  if (coder.space == MemorySpace::host) return;
  CHECK(difference(in_tile_order(frame), cpu_coder.encode(type, data)) == "");
  CHECK(difference(cpu_coder.decode(frame, data.size()), data) == "");
}

}  // namespace

TEST_CASE("0 to 65 bytes, and sizes around a tile, come back exactly", "[codec]") {
  const ElementType type = GENERATE(from_range(float_types()));
  const Bytes source = support::tensor_like(type, size_t{3} * tile_bytes, 1);
  std::vector<size_t> sizes;
  for (size_t bytes = 0; bytes <= 65; ++bytes) sizes.push_back(bytes);
  for (const size_t around : {tile_bytes / 2, tile_bytes, 2 * tile_bytes}) {
    for (const size_t step : {1U, element_bytes(type), 16U}) {
      sizes.insert(sizes.end(), {around - step, around, around + step});
    }
  }
  for (const size_t bytes : sizes) {
    check_round_trip({}, type, Bytes(source.data(), source.data() + bytes));
  }
}

TEST_CASE("seeded data of every texture, size and alignment comes back exactly", "[codec]") {
  const ElementType type = GENERATE(from_range(all_types()));
  std::mt19937_64 random(static_cast<u64>(type));
  for (int trial = 0; trial < (is_float(type) ? 150 : 10); ++trial) {
    const size_t count = random() % (size_t{1} << (random() % 17));
    const Coder coder{.misalignment = trial % 2 == 0 ? 0 : random() % 32};
    check_round_trip(coder, type, varied_data(type, count, random()));
  }
}

TEST_CASE("many tiles of every texture come back exactly", "[codec][sanitize]") {
  const ElementType type = GENERATE(from_range(float_types()));
  const size_t misalignment = GENERATE(0, 2);
  check_round_trip({.misalignment = misalignment}, type,
                   varied_data(type, 400 * kib / element_bytes(type) + 5, misalignment));
}

TEST_CASE("every value of the narrow types is moved bit for bit", "[codec]") {
  const ElementType type =
      GENERATE(ElementType::bf16, ElementType::f16, ElementType::e4m3, ElementType::e5m2);
  // Among common values, so that no tile falls back to raw.
  const size_t values = size_t{1} << (8 * element_bytes(type));
  Bytes data = support::tensor_like(type, 32 * values, 1);
  for (size_t bits = 0; bits < values; ++bits) support::set_element(type, data, 32 * bits, bits);
  REQUIRE(Coder().encode(type, data).size() < data.size());
  check_round_trip({}, type, data);
}

TEST_CASE("one job can decode into a buffer and encode again", "[codec][sanitize]") {
  const Bytes data = varied_data(ElementType::f32, 20001, 5);
  const Outputs outputs =
      Coder().run({.bytes = data.size(), .type = ElementType::f32},
                  {{cpu_coder.encode(ElementType::f32, data), true}}, true, true);
  CHECK(difference(outputs.buffer, data) == "");
  CHECK(difference(in_tile_order(outputs.frame), cpu_coder.encode(ElementType::f32, data)) == "");
}

}  // namespace venturi::test
