#include <algorithm>
#include <cfenv>
#include <cmath>
#include <random>

#include "codec/cpu/vectors.hpp"
#include "tests/codec/coder.hpp"
#include "tests/harness/kinds.hpp"

namespace venturi::test {
namespace {

using codec::tile_bytes;

/// The GPU must write the CPU's very tiles, and each must decode what the other wrote.
void check_round_trip(const Coder& coder, ElementType type, const Bytes& data,
                      Codec codec = Codec::automatic) {
  CAPTURE(name_of(type), name_of(codec), data.size(), coder.misalignment);
  const Bytes frame = coder.encode(type, data, codec);
  CHECK(difference(coder.decode(frame, data.size()), data) == "");
  if (coder.space == MemorySpace::host) return;
  const Bytes from_cpu = cpu_coder.encode(type, data, codec);
  CHECK(tile_difference(frame, type, data, codec) == "");
  CHECK(difference(cpu_coder.decode(frame, data.size()), data) == "");
  CHECK(difference(coder.decode(from_cpu, data.size()), data) == "");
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
                   varied_data(type, 400 * kib / element_bytes(type) + 5, misalignment),
                   codec_named("float"));
}

TEST_CASE("noise with just enough zeros to drop them comes back exactly", "[codec][sanitize]") {
  const ElementType type = GENERATE(from_range(float_types()));
  const size_t width = element_bytes(type);
  std::mt19937_64 random(width);
  // Such a tile is packed first, and then found to be no shorter.
  for (size_t every = 2 * width + 2; every <= 4 * width + 6; ++every) {
    Bytes data(2 * tile_bytes - 24);
    std::ranges::generate(data, [&] { return static_cast<u8>(random()); });
    for (size_t i = 0; i < data.size() / width; i += every) support::set_element(type, data, i, 0);
    check_round_trip({}, type, data, codec_named("float"));
  }
}

TEST_CASE("exponents that lie 32 apart, or are few, come back exactly", "[codec][sanitize]") {
  const u64 step = GENERATE(1, 32, 33);
  std::mt19937_64 random(step);
  for (u64 exponents = 1; exponents <= 8; ++exponents) {
    Bytes data(tile_bytes);
    for (size_t i = 0; i < tile_bytes / 2; ++i) {
      const u64 exponent = 255 - step * std::min(random() % exponents, random() % exponents);
      support::set_element(ElementType::bf16, data, i, exponent << 7 | random() % 128);
    }
    check_round_trip({}, ElementType::bf16, data);
  }
}

TEST_CASE("every codec gives back data of every kind", "[codec][sanitize]") {
  const Codec codec = GENERATE(from_range(compressing_codecs()));
  for (const Kind& kind : all_kinds()) {
    CAPTURE(kind.name);
    check_round_trip({}, kind.type, kind.make(3 * tile_bytes + 1000, 1), codec);
  }
}

TEST_CASE("every codec gives back seeded data of any type, size and alignment", "[codec]") {
  const Codec codec = GENERATE(from_range(compressing_codecs()));
  std::mt19937_64 random(static_cast<u64>(codec));
  for (int trial = 0; trial < 400; ++trial) {
    const Kind& kind = all_kinds().at(random() % all_kinds().size());
    const ElementType type =
        trial % 4 != 0 ? kind.type : static_cast<ElementType>(random() % element_type_names.size());
    const size_t bytes = random() % (size_t{16} << (random() % 13)) / (trial % 8 != 0 ? 8 : 1) *
                         (trial % 8 != 0 ? 8 : 1);
    Bytes data = kind.make(bytes, random());
    for (u64 outliers = random() % 2 * (random() % 20); outliers > 0 && bytes > 0; --outliers) {
      data[random() % bytes] = static_cast<u8>(random());
    }
    CAPTURE(kind.name, trial);
    check_round_trip({.misalignment = trial % 2 == 0 ? 0 : random() % 32}, type, data, codec);
  }
}

TEST_CASE("columns that crowd at the ends of their range come back exactly", "[codec]") {
  const ElementType type =
      GENERATE(ElementType::i8, ElementType::i16, ElementType::i32, ElementType::i64);
  const u64 sign = u64{1} << (8 * element_bytes(type) - 1);
  std::mt19937_64 random(1);
  for (const u64 common : {sign - 1, sign, sign / 2, ~u64{0}, u64{0}}) {
    for (int trial = 0; trial < 60; ++trial) {
      CAPTURE(common, trial);
      const u64 reach = u64{1} << random() % 40;
      Bytes data(tile_bytes);
      u64 sum = 0;
      for (size_t i = 0; i < tile_bytes / element_bytes(type); ++i) {
        const u64 stray = random() % 10 == 0 ? random() % reach : 0;
        const u64 value = trial % 2 == 0 ? common - stray : common + stray;
        support::set_element(type, data, i, trial % 3 == 0 ? sum += value : value);
      }
      check_round_trip({}, type, data, codec_named("cascaded"));
    }
  }
}

TEST_CASE("decimals keep the bits of whatever else is among them", "[codec][sanitize]") {
  const Kind& kind = kind_named(GENERATE("prices", "short prices"));
  Bytes data = kind.make(4 * tile_bytes, 3);
  const u64 sign = u64{1} << (8 * element_bytes(kind.type) - 1);
  const u64 infinity = support::float_bits(kind.type, HUGE_VAL);
  size_t index = 0;
  for (const u64 bits :
       {u64{0}, u64{1}, infinity - 1, infinity, infinity + 5, sign - 1,
        support::float_bits(kind.type, 1e18), support::float_bits(kind.type, 0.1) + 1}) {
    support::set_element(kind.type, data, index += 131, bits);
    support::set_element(kind.type, data, index += 97, bits | sign);
  }
  const Bytes frame = Coder().encode(kind.type, data);
  for (u64 tile = 0; tile < 4; ++tile)
    REQUIRE(codec::codec_of(entry_of(frame, tile).scheme) == codec_named("decimal"));
  check_round_trip({}, kind.type, data);

  std::fesetround(FE_UPWARD);
  const Bytes decoded = cpu_coder.decode(frame, data.size());
  const Bytes again = cpu_coder.encode(kind.type, data);
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  CHECK(difference(decoded, data) == "");
  CHECK(difference(again, cpu_coder.encode(kind.type, data)) == "");
}

TEST_CASE("the vectorised and the portable CPU code write and read the same frames", "[codec]") {
  const ElementType type = GENERATE(from_range(all_types()));
  const Bytes data = varied_data(type, 300 * kib / element_bytes(type) + 3, 11);
  const Bytes frame = cpu_coder.encode(type, data);
  const bool used = codec::cpu::uses_avx2().exchange(false);
  const Bytes portable = cpu_coder.encode(type, data);
  const Bytes decoded = cpu_coder.decode(frame, data.size());
  codec::cpu::uses_avx2() = used;
  CHECK(difference(portable, frame) == "");
  CHECK(difference(decoded, data) == "");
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
  CHECK(difference(cpu_coder.decode(outputs.frame, data.size()), data) == "");
  CHECK(outputs.frame.size() < data.size());
}

}  // namespace venturi::test
