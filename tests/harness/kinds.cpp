#include "tests/harness/kinds.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>

#include "base/error.hpp"
#include "tools/support/generate.hpp"

namespace venturi::test {
namespace {

using Random = std::mt19937_64;
using support::Bytes;
using Make = std::function<Bytes(size_t, u64)>;

/// `next(random, index, previous)` gives each element.
template <class T, class Next>
Make series(Next next) {
  return [next](size_t bytes, u64 seed) {
    Random random(seed);
    Bytes data(round_up(bytes, sizeof(T)));
    T value = 0;
    for (size_t i = 0; i < data.size() / sizeof(T); ++i) {
      value = static_cast<T>(next(random, i, value));
      store(&data[i * sizeof(T)], value);
    }
    data.resize(bytes);
    return data;
  };
}

Make tensor(ElementType type, u64 percent_zeros = 0) {
  return [=](size_t bytes, u64 seed) {
    Random random(seed);
    const size_t count = ceil_div<size_t>(bytes, element_bytes(type));
    Bytes data = support::tensor_like(type, count, seed);
    for (size_t i = 0; i < count; ++i) {
      if (random() % 100 < percent_zeros) support::set_element(type, data, i, 0);
    }
    data.resize(bytes);
    return data;
  };
}

/// `next(random, index)` gives each line.
template <class Next>
Make lines(Next next) {
  return [next](size_t bytes, u64 seed) {
    Random random(seed);
    std::string text;
    for (size_t i = 0; text.size() < bytes; ++i) text += next(random, i);
    return Bytes(text.data(), text.data() + bytes);
  };
}

double normal(Random& random) { return std::normal_distribution<double>()(random); }

/// Normal values of some `scale`, with so many bits of mantissa.
float rounded_weight(Random& random, double scale, int mantissa_bits) {
  const auto weight = static_cast<float>(scale * normal(random));
  return same_bits<float>(same_bits<u32>(weight) & ~0U << (23 - mantissa_bits));
}

/// Rounds towards zero, into subnormals too.
u32 half_of(float value) {
  const u32 bits = same_bits<u32>(std::abs(value) * 0x1p-112F) >> 13;
  return value < 0 ? bits | 0x8000 : bits;
}

double wave(size_t i) { return 3 + std::sin(static_cast<double>(i) / 200); }

std::vector<Kind> integer_kinds() {
  using T = ElementType;
  return {
      {"sorted keys", T::i64, "cascaded", 30, series<u64>([](Random& r, size_t, u64 last) {
         return last + (r() % 4 == 0 ? 1 + r() % 4 : 0);
       })},
      {"long runs", T::i32, "cascaded", 40,
       series<u32>([](Random& r, size_t, u32 last) { return r() % 200 == 0 ? r() % 1000 : last; })},
      {"timestamps", T::i64, "cascaded", 14, series<u64>([](Random& r, size_t i, u64) {
         return (u64{1} << 60) + 1000000 * i + r() % 4;
       })},
      {"narrow range", T::u32, "cascaded", 3.1,
       series<u32>([](Random& r, size_t, u32) { return 0x7FFFFE00 + r() % 1000; })},
      {"addresses", T::u64, "cascaded", 3.1,
       series<u64>([](Random& r, size_t, u64) { return ~u64{0} << 40 | r() % 1000000 << 12; })},
      {"delays", T::i16, "cascaded", 2.2, series<u16>([](Random& r, size_t, u16) {
         return r() % 50 == 0 ? static_cast<long>(r() % 20000) : std::lround(8 * normal(r));
       })},
      {"pixels", T::u16, "float", 1.7,
       series<u16>([](Random& r, size_t, u16) { return 33000 + std::lround(120 * normal(r)); })},
      {"sparse counts", T::i32, "cascaded", 10,
       series<u32>([](Random& r, size_t, u32) { return r() % 20 == 0 ? r() % 100000 : 0; })},
      {"slow signal", T::i8, "cascaded", 3.5,
       series<u8>([](Random& r, size_t, u8 last) { return last + r() % 4 - 2; })},
      {"keys around the sign bit", T::u64, "cascaded", 6.2,
       series<u64>([](Random& r, size_t, u64) { return (u64{1} << 63) - 500 + r() % 1000; })},
      {"quantised weights", T::i8, "float", 1.1,
       series<u8>([](Random& r, size_t, u8) { return std::lround(30 * normal(r)); })},
      {"unsigned quantised weights", T::u8, "float", 1.57,
       series<u8>([](Random& r, size_t, u8) { return 100 + std::lround(7 * normal(r)); })},
      {"constant", T::i64, "cascaded", 200,
       series<u64>([](Random&, size_t, u64) { return 0x123456789ABCDEF; })},
      {"few hashes", T::u64, "lz4", 2,
       series<u64>([](Random& r, size_t, u64) { return Random(r() % 40)(); })}};
}

std::vector<Kind> float_kinds() {
  using T = ElementType;
  return {{"weights", T::bf16, "float", 1.49, tensor(T::bf16)},
          {"half weights", T::f16, "float", 1.15, tensor(T::f16)},
          {"gradients", T::f32, "float", 1.18, tensor(T::f32)},
          {"double gradients", T::f64, "float", 1.13, tensor(T::f64)},
          {"byte weights", T::e4m3, "float", 1.17, tensor(T::e4m3)},
          {"weights converted to halves", T::f16, "float", 1.49,
           series<u16>([](Random& r, size_t, u16) { return half_of(rounded_weight(r, 0.02, 7)); })},
          {"sparse activations", T::bf16, "float", 4.4, tensor(T::bf16, 80)},
          {"smooth field", T::f32, "cascaded", 7,
           series<float>([](Random&, size_t i, float) { return wave(i); })},
          {"double field", T::f64, "cascaded", 2,
           series<double>([](Random&, size_t i, double) { return wave(i); })},
          {"repeating doubles", T::f64, "cascaded", 3.3,
           series<double>(
               [](Random& r, size_t, double last) { return r() % 4 == 0 ? normal(r) : last; })},
          {"widened gradients", T::f64, "float", 2.35,
           series<double>([](Random& r, size_t, double) { return rounded_weight(r, 0.02, 23); })},
          {"prices", T::f64, "decimal", 3.6, series<double>([](Random& r, size_t, double) {
             return static_cast<double>(r() % 100000) / 100;
           })},
          {"widened byte weights", T::bf16, "float", 2.35, series<u16>([](Random& r, size_t, u16) {
             return same_bits<u32>(rounded_weight(r, 1, 3)) >> 16;
           })},
          {"short prices", T::f32, "decimal", 2.2, series<float>([](Random& r, size_t, float) {
             return static_cast<float>(r() % 10000) / 100;
           })},
          {"widened half weights", T::f32, "float", 2.3,
           series<float>([](Random& r, size_t, float) { return rounded_weight(r, 0.02, 10); })},
          {"scaled readings", T::f64, "decimal", 4.3, series<double>([](Random& r, size_t, double) {
             return std::round(500 * normal(r)) * 0.001;
           })}};
}

std::vector<Kind> byte_kinds() {
  return {{"letters", ElementType::u8, "huffman", 1.6, lines([](Random& r, size_t) {
             constexpr std::string_view letters = "    eeettaaooiinnsshrdlcumwfgyp,.\nTA";
             return letters[r() % letters.size()];
           })},
          {"log lines", ElementType::u8, "lz4-huffman", 3.5, lines([](Random& r, size_t i) {
             return concat("step ", 1000 + i, " of rank ", r() % 8,
                           r() % 3 == 0 ? ": waiting for its peers" : ": gradients were reduced",
                           ", loss 0.", r() % 10000, '\n');
           })},
          {"repeated noise", ElementType::u8, "lz4", 6, lines([](Random&, size_t) {
             const Bytes block = support::random_bytes(1001, 1);
             return std::string(block.begin(), block.end());
           })},
          {"noise", ElementType::u8, "none", 0.995, support::random_bytes}};
}

}  // namespace

const std::vector<Kind>& all_kinds() {
  static const std::vector<Kind> kinds = [] {
    std::vector<Kind> all;
    for (const auto& some : {integer_kinds(), float_kinds(), byte_kinds()})
      all.insert(all.end(), some.begin(), some.end());
    return all;
  }();
  return kinds;
}

Bytes stepped(Bytes data, ElementType type, double share, u32 bits, u64 seed) {
  std::mt19937_64 random(seed);
  std::bernoulli_distribution changes(share);
  for (size_t i = 0; i < data.size() / element_bytes(type); ++i) {
    if (!changes(random)) continue;
    const u64 step = std::max<u64>(1, random() >> (63 - random() % bits));
    support::set_element(type, data, i,
                         support::element_at(type, data, i) + (random() % 2 == 0 ? step : -step));
  }
  return data;
}

Bytes another_version(Bytes data, ElementType type, u64 seed) {
  constexpr std::array<double, 7> shares = {0.01, 0, 0.25, 1, 0.0005, 0.6, 0.12};
  const std::array<u32, 3> bits = {3, 1, 8 * element_bytes(type)};
  for (size_t start = 0; start < data.size(); start += 8 * kib, ++seed) {
    const std::span tile = std::span(data).subspan(start, std::min(8 * kib, data.size() - start));
    std::ranges::copy(stepped({tile.begin(), tile.end()}, type, shares.at(seed % shares.size()),
                              bits.at(seed % bits.size()), seed),
                      tile.begin());
  }
  return data;
}

std::vector<Bytes> version1_frames() {
  std::ifstream stream(TEST_FOLDER "/codec/version1_floats.vt");
  const Bytes file(std::istreambuf_iterator<char>(stream), {});
  constexpr size_t header_bytes = 16;  // Of the file, and of each block.
  std::vector<Bytes> frames;
  for (size_t at = 2 * header_bytes; at < file.size(); at += frames.back().size() + header_bytes) {
    frames.emplace_back(&file[at], &file[at] + load<u32>(&file[at - header_bytes + 4]));
  }
  return frames;
}

const Kind& kind_named(std::string_view name) {
  return all_kinds().at(
      static_cast<size_t>(std::ranges::find(all_kinds(), name, &Kind::name) - all_kinds().begin()));
}

}  // namespace venturi::test
