#include "tools/files/field_code.hpp"

#include <cmath>

#include "codec/cpu/vectors.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/kinds.hpp"
#include "tests/tools/packing.hpp"
#include "tools/files/rans.hpp"

namespace venturi::test {
namespace {

Bytes field_code_of(const Bytes& block, ElementType type, size_t group_bytes = 1) {
  files::FieldCoder coder;
  const std::span<const u8> code = coder.encode(block, type, group_bytes, 2 * block.size() + mib);
  return {code.begin(), code.end()};
}

std::optional<Bytes> block_of(const Bytes& code, size_t bytes) {
  Bytes block(bytes);
  return files::FieldCoder().decode(code, block) ? std::optional(block) : std::nullopt;
}

/// Of the bytes at some `offsets` of each record, with one ideal code for them all.
double ideal_bytes(const Bytes& block, size_t record_bytes, size_t first, size_t end) {
  files::rans::Counts counts{};
  for (size_t i = 0; i < block.size(); ++i) {
    if (i % record_bytes >= first && i % record_bytes < end) ++counts.at(block[i]);
  }
  return files::rans::entropy_bits(counts) / 8;
}

/// Each is an f16 scale and 32 weights of 4 bits, as ggml's Q4_0 has them.
Bytes quantised_groups(size_t groups) {
  std::mt19937_64 random(1);
  const auto weight = [&] {
    return std::clamp(std::lround(std::normal_distribution(8.0, 3.2)(random)), 0L, 15L);
  };
  Bytes data;
  for (size_t group = 0; group < groups; ++group) {
    data.push_back(static_cast<u8>(random()));
    data.push_back(static_cast<u8>(0x24 + random() % 4));
    for (int pair = 0; pair < 16; ++pair) {
      const long high = weight();
      data.push_back(static_cast<u8>(16 * high + weight()));
    }
  }
  return data;
}

template <class... Fields>
void append_all(Bytes& file, Fields... fields) {
  ((file.resize(file.size() + sizeof(fields)), store(&file[file.size() - sizeof(fields)], fields)),
   ...);
}

}  // namespace

TEST_CASE("field codes give back every kind of data, alike with and without vectors", "[tools]") {
  std::mt19937_64 random(2);
  for (const Kind& kind : all_kinds()) {
    const size_t bytes = random() % 4 == 0 ? random() % 100 : random() % (600 * kib);
    const size_t group_bytes = 1 + random() % (random() % 2 == 0 ? 8 : 300);
    const ElementType type = random() % 3 == 0 ? ElementType::u8 : kind.type;
    CAPTURE(kind.name, bytes, group_bytes, type);
    const Bytes block = kind.make(bytes, 3);
    const Bytes code = field_code_of(block, type, group_bytes);
    CHECK(block_of(code, bytes) == block);
    const bool had_vectors = codec::cpu::uses_avx2().exchange(false);
    CHECK((field_code_of(block, type, group_bytes) == code));
    CHECK((block_of(code, bytes) == block));
    codec::cpu::uses_avx2() = had_vectors;
  }
}

TEST_CASE("rANS gives back bytes of which nearly all are one, and all others occur", "[tools]") {
  Bytes bytes(300000, 7);
  const bool had_vectors =
      codec::cpu::uses_avx2().exchange(GENERATE(false, true) && codec::cpu::uses_avx2());
  const size_t others = GENERATE(0, 1, 255);
  for (size_t i = 0; i < others; ++i) bytes[i * 391] = static_cast<u8>(8 + i);
  Bytes code;
  files::rans::encode(bytes, code);
  CHECK(code.size() < 300 + 20 * others);
  Bytes back(bytes.size());
  CHECK(files::rans::decode(code, back));
  CHECK((back == bytes));
  codec::cpu::uses_avx2() = had_vectors;
}

TEST_CASE("packed weights come to the entropy of their exponents", "[tools]") {
  const Bytes weights = kind_named("weights").make(2 * mib, 4);
  Bytes exponents;
  for (size_t i = 0; i < weights.size(); i += 2)
    exponents.push_back(static_cast<u8>(load<u16>(&weights[i]) >> 7));
  const ElementType type = GENERATE(ElementType::bf16, ElementType::u16, ElementType::u8);
  const Bytes file = packed(weights, {.element = type});
  CHECK(static_cast<double>(file.size()) < 1.002 * (mib + ideal_bytes(exponents, 1, 0, 1)));
  CHECK((unpacked(file) == weights));
}

TEST_CASE("a GGUF's quantised groups come to the entropy of their scales and weights", "[tools]") {
  constexpr u64 groups = 50000;
  const Bytes data = quantised_groups(groups);
  Bytes gguf = {'G', 'G', 'U', 'F'};
  append_all(gguf, u32{3}, u64{1}, u64{0}, u64{1}, 'w', u32{1}, u64{32 * groups}, u32{2}, u64{0});
  gguf.resize(64);
  gguf.insert(gguf.end(), data.begin(), data.end());
  const Bytes file = packed(gguf, {.yields_to_content = true}, 500000);
  const double ideal = groups + ideal_bytes(data, 18, 1, 2) + ideal_bytes(data, 18, 2, 18);
  CHECK(ideal < 0.94 * static_cast<double>(data.size()));
  CHECK(static_cast<double>(file.size()) < 1.01 * ideal);
  CHECK((unpacked(file) == gguf));
}

TEST_CASE("a field code that is written from docs/format.md decodes", "[tools]") {
  Bytes code = {'V', 'N', 'T', 'F'};
  append_all(code, u16{1}, u16{2}, u16{1}, u16{1}, u32{34}, u64{1}, u64{0}, u64{0}, u64{0},
             u16{4096});
  append_all(code, u32{164}, u64{0}, u64{1} << 63, u64{1}, u64{0}, u16{2048}, u16{2048});
  // With these two bytes, a state holds a bit for each of its rounds above its lowest eleven.
  for (int state = 0; state < 32; ++state)
    append_all(code, u32{1} << 23 | (state == 1 ? 1 << 12 : 0));
  code.push_back(0xEE);
  Bytes block;
  for (int i = 0; i < 256; ++i) append_all(block, static_cast<u16>(i == 33 ? 0x4000 : 0x3F80));
  block.push_back(0xEE);
  CHECK(block_of(code, block.size()) == block);
}

TEST_CASE("a field code that is cut or lengthened is refused, and a damaged one does no harm",
          "[tools]") {
  std::mt19937_64 random(5);
  const Bytes block = quantised_groups(700);
  const Bytes code = field_code_of(block, ElementType::u8, 18);
  for (size_t bytes = 0; bytes < code.size(); bytes += 1 + bytes / 100)
    CHECK_FALSE(block_of({code.data(), code.data() + bytes}, block.size()));
  Bytes longer = code;
  longer.push_back(0);
  CHECK_FALSE(block_of(longer, block.size()));
  for (int turn = 0; turn < 2000; ++turn) {
    Bytes damaged = code;
    damaged[random() % (turn % 2 == 0 ? 20 : code.size())] ^= static_cast<u8>(1 + random() % 255);
    CHECK((block_of(damaged, block.size()) != block));
  }
}

}  // namespace venturi::test
