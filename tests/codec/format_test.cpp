#include "tests/codec/coder.hpp"
#include "tests/codec/spec_decoder.hpp"
#include "tests/harness/kinds.hpp"

namespace venturi::test {
namespace {

using codec::tile_bytes;

Bytes bf16_frame(size_t count) {
  return cpu_coder.encode(ElementType::bf16, support::tensor_like(ElementType::bf16, count, 1));
}

}  // namespace

TEST_CASE("the example of docs/format.md has exactly its bytes", "[codec][sanitize]") {
  // 1.0, 0, 2.0, -1.5, 0, 0, 0.5, 1.0, four times, and then 8.0.
  const std::array<u16, 8> period = {0x3F80, 0, 0x4000, 0xBFC0, 0, 0, 0x3F00, 0x3F80};
  Bytes data(66);
  for (size_t i = 0; i < 33; ++i) store(&data[2 * i], i < 32 ? period.at(i % 8) : u16{0x4100});
  const Bytes frame = {0x56, 0x4E, 0x54, 0x52, 0x02, 0x00, 0x00, 0x00, 0x00, 0x20, 0x00, 0x00,
                       0x00, 0x00, 0x00, 0x00, 0x42, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
                       0x60, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x03, 0x00, 0x00, 0x00,
                       0x03, 0x00, 0x01, 0x09, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
                       0x15, 0x00, 0x04, 0x62, 0x02, 0x00, 0x00, 0x00, 0xCD, 0xCD, 0xCD, 0xCD,
                       0x01, 0x00, 0x00, 0x00, 0x30, 0xC0, 0x00, 0x03, 0x0C, 0x00, 0x00, 0x00,
                       0x7F, 0x80, 0x7E, 0x82, 0xCD, 0xCD, 0xCD, 0xCD, 0x08, 0x00, 0x00, 0x00,
                       0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00};
  CHECK(difference(Coder().encode(ElementType::bf16, data), frame) == "");
  CHECK(difference(Coder().decode(frame, data.size()), data) == "");
}

TEST_CASE("the first release's frames decode as the specification says", "[codec][sanitize]") {
  const std::vector<Bytes> frames = version1_frames();
  REQUIRE(frames.size() == 7);
  for (const Bytes& frame : frames) {
    const Bytes data = decode_by_the_spec(frame);
    CHECK(load<codec::FrameHeader>(frame.data()).version == 1);
    CHECK(difference(Coder().decode(frame, data.size()), data) == "");
  }
}

TEST_CASE("a decoder written from the specification reads our frames", "[codec]") {
  const ElementType type = GENERATE(from_range(all_types()));
  CAPTURE(name_of(type));
  const Bytes data = varied_data(type, 600 * kib / element_bytes(type) + 3, 7);
  CHECK(difference(decode_by_the_spec(Coder().encode(type, data)), data) == "");
}

TEST_CASE("it also reads every scheme's frames of every kind of data", "[codec]") {
  const Codec codec = GENERATE(from_range(compressing_codecs()));
  for (const Kind& kind : all_kinds()) {
    CAPTURE(name_of(codec), kind.name);
    const Bytes data = kind.make(2 * tile_bytes + 808, 2);
    CHECK(difference(decode_by_the_spec(Coder().encode(kind.type, data, codec)), data) == "");
  }
}

TEST_CASE("noise grows by less than 0.5%", "[codec]") {
  const ElementType type = GENERATE(from_range(all_types()));
  const Bytes noise = support::random_bytes(mib, 3);
  for (const Codec codec : compressing_codecs()) {
    CHECK(Coder().encode(type, noise, codec).size() < noise.size() * 1005 / 1000);
  }
}

TEST_CASE("exponents, zeros and dead mantissa bytes each shrink a frame", "[codec]") {
  const auto ratio = [](ElementType type, const Bytes& data, Codec codec = Codec::automatic) {
    return static_cast<double>(data.size()) /
           static_cast<double>(Coder().encode(type, data, codec).size());
  };
  const size_t count = 128 * kib;
  // A normal distribution's exponent has about 2.6 bits of entropy.
  const std::pair<ElementType, double> expected[] = {
      {ElementType::bf16, 1.47}, {ElementType::f16, 1.15},  {ElementType::f32, 1.18},
      {ElementType::f64, 1.14},  {ElementType::e4m3, 1.17}, {ElementType::e5m2, 1.38}};
  for (const auto& [type, least] : expected) {
    CHECK(ratio(type, support::tensor_like(type, count, 1)) > least);
    CHECK(ratio(type, support::tensor_like(type, count, 1), Codec::none) < 1);
    CHECK(ratio(type, Bytes(count)) > 7);
  }
  Bytes widened = support::tensor_like(ElementType::f32, count, 1);
  for (size_t i = 0; i < count; ++i) store(&widened[4 * i], u16{0});
  CHECK(ratio(ElementType::f32, widened) > 2.9);
}

TEST_CASE("a damaged frame is refused with its cause", "[codec][sanitize]") {
  const size_t bytes = size_t{3} * tile_bytes;
  const Bytes good = bf16_frame(bytes / 2);
  const auto damaged = [&](size_t offset, u8 value) {
    Bytes frame = good;
    frame.at(offset) = value;
    return Coder().decode(frame, bytes);
  };
  const size_t payload = codec::first_payload_offset(bytes);
  const size_t codes = payload + 8 + tile_bytes / 2 + 64;
  CHECK_THROWS_WITH(damaged(0, 'X'), mentions("magic number"));
  CHECK_THROWS_WITH(damaged(4, 0), mentions("format version"));
  CHECK_THROWS_WITH(damaged(4, 3), mentions("format version"));
  CHECK_THROWS_WITH(damaged(9, 0x40), mentions("header is corrupt"));
  CHECK_THROWS_WITH(damaged(32 + 8 + 3, 1), mentions("outside"));
  CHECK_THROWS_WITH(damaged(32 + 6, 99), mentions("unknown scheme"));
  CHECK_THROWS_WITH(damaged(32 + 7, 2), mentions("element type"));
  CHECK_THROWS_WITH(damaged(payload + 3, 5), mentions("tile's header"));
  CHECK_THROWS_WITH(damaged(payload + 4, 7), mentions("tile's"));
  CHECK_THROWS_WITH(damaged(codes, good[codes] == 0xFF ? 0 : 0xFF), mentions("exponent codes"));
  CHECK_THROWS_WITH(Coder().decode(good, bytes - 2), mentions("another number of bytes"));
  for (const size_t kept : {size_t{0}, size_t{31}, size_t{40}, good.size() - 16}) {
    CHECK_THROWS_WITH(Coder().decode(Bytes(good.data(), good.data() + kept), bytes),
                      mentions("truncated"));
  }
}

}  // namespace venturi::test
