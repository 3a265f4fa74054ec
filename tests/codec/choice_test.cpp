#include <set>

#include "tests/codec/coder.hpp"
#include "tests/harness/kinds.hpp"

namespace venturi::test {
namespace {

constexpr size_t tiles = 40;
constexpr size_t bytes = tiles * codec::tile_bytes;

double ratio_of(const Bytes& frame) {
  return static_cast<double>(load<codec::FrameHeader>(frame.data()).raw_bytes) /
         static_cast<double>(frame.size());
}

std::multiset<Codec> codecs_in(const Bytes& frame) {
  std::multiset<Codec> codecs;
  for (size_t tile = 0; tile < tiles; ++tile)
    codecs.insert(codec::codec_of(entry_of(frame, tile).scheme));
  return codecs;
}

}  // namespace

TEST_CASE("auto takes the scheme that is made for each kind of data, also without its type",
          "[codec]") {
  const Kind kind = GENERATE(from_range(all_kinds()));
  CAPTURE(kind.name);
  const Bytes data = kind.make(bytes, 5);
  const Bytes frame = Coder().encode(kind.type, data);
  CHECK(codecs_in(frame).count(codec_named(kind.codec)) >= tiles * 9 / 10);
  CHECK(ratio_of(frame) > kind.ratio);
  CHECK(ratio_of(Coder().encode(kind.type, data, codec_named(kind.codec))) > kind.ratio);
  CHECK(ratio_of(Coder().encode(ElementType::u8, data)) > 0.95 * ratio_of(frame));
}

TEST_CASE("bf16 that is called a 16-bit integer keeps its ratio", "[codec]") {
  const Bytes data = kind_named("weights").make(bytes, 5);
  const ElementType type = GENERATE(ElementType::i16, ElementType::u16);
  CHECK(Coder().encode(type, data).size() == Coder().encode(ElementType::bf16, data).size());
}

TEST_CASE("bytes of several types in a row each get their own scheme", "[codec]") {
  Bytes all;
  size_t apart = 0;
  for (const Kind& kind : all_kinds()) {
    if (kind.ratio < 1) continue;
    const Bytes data = kind.make(size_t{5} * codec::tile_bytes, 6);
    all.insert(all.end(), data.begin(), data.end());
    apart += Coder().encode(kind.type, data).size();
  }
  CHECK(Coder().encode(ElementType::u8, all).size() < apart * 105 / 100);
}

TEST_CASE("a long buffer loses little by searching few of its tiles", "[codec]") {
  const ElementType type = GENERATE(ElementType::u8, ElementType::f32);
  Bytes all;
  size_t apart = 0;
  for (const char* name : {"weights", "noise", "sparse activations", "gradients", "pixels",
                           "byte weights", "long runs", "short prices"}) {
    const Bytes data = kind_named(name).make(size_t{203} * codec::tile_bytes, 6);
    all.insert(all.end(), data.begin(), data.end());
    apart += Coder().encode(type, data).size();
  }
  all.resize(all.size() - 1001);
  const Bytes frame = Coder().encode(type, all);
  CHECK(frame.size() < apart * 103 / 100);
  CHECK(difference(Coder().decode(frame, all.size()), all) == "");
}

TEST_CASE("auto takes no scheme that is not allowed, and a named codec only its own", "[codec]") {
  const Kind kind = GENERATE(from_range(all_kinds()));
  CAPTURE(kind.name);
  const Bytes data = kind.make(bytes, 7);
  const Codec best = codec_named(kind.codec);
  const auto others = static_cast<codec::SchemeSet>(~codec::only(codec::scheme_of(best)));
  const auto codecs_with = [&](Codec codec, codec::SchemeSet set) {
    return codecs_in(
        Coder()
            .run({.bytes = bytes, .type = kind.type, .codec = codec, .allowed = {set, set}},
                 {{data}}, false, true)
            .frame);
  };
  CHECK(codecs_with(Codec::automatic, 0).count(Codec::none) == tiles);
  if (best == Codec::none) return;
  CHECK(codecs_with(Codec::automatic, others).count(best) == 0);
  CHECK(codecs_with(best, 0).count(best) == tiles);
}

}  // namespace venturi::test
