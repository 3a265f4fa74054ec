#include "tools/files/runs.hpp"

#include "tests/harness/harness.hpp"
#include "tests/harness/kinds.hpp"
#include "tests/tools/packing.hpp"

namespace venturi::test {
namespace {

/// Also checks that the file comes back.
double packed_size(const Bytes& file, ElementType type, size_t threads = 1) {
  const Bytes result = packed(file, {.element = type}, 256 * kib, threads);
  CHECK(difference(unpacked(result, threads), file) == "");
  return static_cast<double>(result.size());
}

Bytes big_endian(Bytes bytes, size_t width) {
  for (auto at = bytes.begin(); at != bytes.end(); at += static_cast<ptrdiff_t>(width))
    std::reverse(at, at + static_cast<ptrdiff_t>(width));
  return bytes;
}

}  // namespace

TEST_CASE("elements pack as well at any offset and in either byte order", "[tools]") {
  std::mt19937_64 random(1);
  for (const Kind& kind : all_kinds()) {
    const size_t width = element_bytes(kind.type);
    if (width == 1) continue;
    const Bytes clean = kind.make(200 * kib, 1);
    for (const ElementType type : {kind.type, ElementType::u8}) {
      // The constant is for a few more blocks, and a tile that shares its bytes with the header.
      const double most = 1.02 * packed_size(clean, type) + 600;
      const auto shifted = [&](Bytes bytes) {
        bytes.insert(bytes.begin(), 1 + random() % (width - 1), 'x');
        return bytes;
      };
      CAPTURE(kind.name, name_of(type));
      CHECK(packed_size(shifted(clean), type) <= most);
      CHECK(packed_size(big_endian(clean, width), type) <= most);
      CHECK(packed_size(shifted(big_endian(clean, width)), type) <= most);
    }
  }
}

TEST_CASE("so do arrays with an alignment each, as in a pickle or a protocol buffer", "[tools]") {
  std::mt19937_64 random(2);
  Bytes file;
  double apart = 0;
  for (const char* name : {"gradients", "gradients", "weights", "double gradients", "gradients"}) {
    const Bytes array = kind_named(name).make(300 * kib + 8 * (random() % 9000), random());
    apart += packed_size(array, ElementType::u8);
    file.insert(file.end(), 1 + 2 * (random() % 50), 'x');
    file.insert(file.end(), array.begin(), array.end());
  }
  const double together = packed_size(file, ElementType::u8);
  CHECK(together <= 1.02 * apart);
  CHECK(packed_size(file, ElementType::u8, 3) == together);
}

TEST_CASE("a reading that wins on some tiles by luck does not cost a clean array its ratio",
          "[tools]") {
  for (u64 seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    Bytes times(2 * mib);
    u64 nanoseconds = 1'700'000'000'000'000'000;
    for (size_t at = 0; at < times.size(); at += sizeof(u64))
      store(&times[at], nanoseconds += random() % 1'000'000);
    // The steps have 20 bits.
    CHECK(packed(times, {.element = ElementType::i64}).size() < times.size() * 21 / 64);
  }
}

TEST_CASE("a clean array, text and noise stay one run", "[tools]") {
  for (const Kind& kind : all_kinds()) {
    CAPTURE(kind.name);
    Bytes bytes = kind.make(200 * kib, 3);
    const std::vector<files::Run> runs = files::runs_in({bytes, ElementType::u8});
    REQUIRE(runs.size() == 1);
    CHECK(runs[0].reversed_bytes == 0);
  }
}

}  // namespace venturi::test
