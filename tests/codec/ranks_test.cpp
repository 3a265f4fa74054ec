#include <random>

#include "codec/float_layout.hpp"
#include "tests/codec/coder.hpp"
#include "tests/codec/spec_decoder.hpp"

namespace venturi::test {
namespace {

using codec::SymbolCode;
using codec::tile_bytes;

/// bf16 whose exponents are `200 - rank(random, index)`.
template <class Rank>
Bytes with_ranks(size_t count, Rank rank) {
  std::mt19937_64 random(count);
  Bytes data(2 * count);
  for (size_t i = 0; i < count; ++i) {
    const u64 exponent = 200 - static_cast<u64>(rank(random, i));
    support::set_element(ElementType::bf16, data, i, exponent << 7 | random() % 128);
  }
  return data;
}

/// The code that a tile gets, once it is known to come back.
SymbolCode code_of(const Bytes& data) {
  const Bytes frame = Coder().encode(ElementType::bf16, data);
  CHECK(tile_difference(frame, ElementType::bf16, data) == "");
  CHECK(difference(Coder().decode(frame, data.size()), data) == "");
  CHECK(difference(decode_by_the_spec(frame), data) == "");
  REQUIRE(entry_of(frame, 0).scheme == codec::Scheme::floats);
  return load<codec::FloatHeader>(payload_of(frame, 0).data()).code;
}

int halvings(std::mt19937_64& random) { return std::countr_zero(random() | 1U << 20); }

}  // namespace

TEST_CASE("each distribution of exponents gets the code that is made for it", "[codec][sanitize]") {
  const size_t count = GENERATE(4096, 4095, 2049, 1000);
  const auto code = [&](auto rank) {
    return code_of(with_ranks(count, [&](auto& random, size_t) { return rank(random); }));
  };
  CHECK(code([](auto& r) { return r() % 4 != 0 ? r() % 3 : 3 + halvings(r); }) ==
        SymbolCode::escaping);
  CHECK(code([](auto& r) { return halvings(r); }) == SymbolCode::rice0);
  CHECK(code([](auto& r) { return 2 * halvings(r) + r() % 2; }) == SymbolCode::rice1);
  CHECK(code([](auto& r) { return 4 * halvings(r) + r() % 4; }) == SymbolCode::rice2);
  CHECK(code([](auto& r) { return r() % 200; }) == SymbolCode::ladder);
}

TEST_CASE("rare exponents side by side come back exactly, however many", "[codec][sanitize]") {
  const size_t common = GENERATE(1, 3);
  const size_t start = GENERATE(0, 2040, 3960);
  for (const size_t rare : {4, 9, 30, 31, 32, 59, 61, 62, 121, 123, 124, 126, 130}) {
    CAPTURE(common, start, rare);
    const Bytes data = with_ranks(4096, [&](auto& random, size_t i) {
      return i >= start && i < start + rare ? common + i - start : random() % common;
    });
    CHECK((code_of(data) == SymbolCode::ladder) == (common + rare > 124));
  }
}

TEST_CASE("a unary part of 32 zeros is refused, and one of 31 is not", "[codec][sanitize]") {
  const auto decoded = [](u64 zeros) {
    // 16 elements without planes, in the first Rice code, with a table of one symbol.
    Bytes payload = {16, 0, 1, 2, 0, 0, 0, 0, 0x7F, 0, 0, 0, 0, 0, 0, 0};
    const u64 unary = 0x7FFF | u64{1} << (15 + zeros);
    std::memcpy(&payload[9], &unary, 7);
    return Coder().decode(frame_with(codec_named("float"), ElementType::bf16, payload, 32), 32);
  };
  CHECK(support::element_at(ElementType::bf16, decoded(0), 15) == 0x3F80);
  CHECK(support::element_at(ElementType::bf16, decoded(31), 15) == 0);
  CHECK_THROWS_WITH(decoded(32), mentions("exponent codes"));
}

TEST_CASE("16-bit integers of any range, anywhere, come back from their bins",
          "[codec][sanitize]") {
  const ElementType type = GENERATE(ElementType::i16, ElementType::u16);
  std::mt19937_64 random(1);
  for (const u64 least : {0, 0x7F00, 0x8000, 0xFFF0, 0xC000}) {
    for (u64 range = 1; range <= 0x10000; range = 4 * range - range / 4) {
      CAPTURE(least, range);
      Bytes data(tile_bytes + 100);
      for (size_t i = 0; i < data.size() / 2; ++i) {
        support::set_element(type, data, i, least + random() % (1 + random() % range));
      }
      const Bytes frame = Coder().encode(type, data, codec_named("float"));
      if (least == 0 && range < 0x1000) CHECK(entry_of(frame, 0).type == type);
      CHECK(tile_difference(frame, type, data, codec_named("float")) == "");
      CHECK(difference(Coder().decode(frame, data.size()), data) == "");
      CHECK(difference(decode_by_the_spec(frame), data) == "");
    }
  }
}

}  // namespace venturi::test
