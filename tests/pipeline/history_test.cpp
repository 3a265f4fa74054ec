// How history recognises chunks, and which it gives a place.
#include <algorithm>

#include "pipeline/engine/history/history.hpp"
#include "tests/harness/collisions.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/kinds.hpp"

namespace venturi::test {
namespace {

using engine::Fingerprint;

Fingerprint print_of(const Bytes& data) { return Fingerprint::of(data.data(), data.size()); }

bool are_related(const Bytes& one, const Bytes& other) {
  return print_of(one).distance_to(print_of(other)) != Fingerprint::unrelated;
}

/// One feed, whose chunks are a tile of noise that is known by its seed.
class Sender {
 public:
  static constexpr u32 entries = 256;

  explicit Sender(u32 usable_tiles) : usable_tiles_(usable_tiles) {}

  /// Returns whether it had a base.
  bool send(u64 seed) {
    const Bytes chunk = support::random_bytes(codec::tile_bytes, seed);
    engine::Place* const place =
        directory_.place_for({.print = print_of(chunk), .bytes = chunk.size()}, row, usable_tiles_);
    if (place == nullptr || place->first_tile >= usable_tiles_) return false;
    return std::exchange(place->is_kept, true);
  }

  /// Of `count` chunks from `first` on, how many had a base in the last of several rounds. After
  /// each come `others` that are sent `times` in a row and never again.
  u64 cycle(u64 first, u64 count, int rounds, int others = 0, int times = 1) {
    u64 hits = 0;
    for (int round = 0; round < rounds; ++round) {
      hits = 0;
      for (u64 seed = first; seed < first + count; ++seed) {
        hits += send(seed) ? 1 : 0;
        for (int other = 0; other < others; ++other, ++next_other_) {
          for (int time = 0; time < times; ++time) send(next_other_);
        }
      }
    }
    return hits;
  }

  engine::Row row{};

 private:
  u32 usable_tiles_;
  u64 next_other_ = 1'000'000;
  Bytes memory_ = Bytes(engine::Directory::bytes_for(entries));
  engine::Directory directory_{memory_.data(), entries};
};

}  // namespace

TEST_CASE("a fingerprint finds a later version of data, and no other data", "[pipeline]") {
  const Kind& kind = kind_named(GENERATE("weights", "half weights", "gradients", "double gradients",
                                         "byte weights", "sorted keys", "pixels", "log lines"));
  CAPTURE(kind.name);
  for (u64 seed = 0; seed < 20; ++seed) {
    const Bytes data = kind.make(64 * kib, seed);
    CHECK(are_related(data, stepped(data, kind.type, 0.01, 2, seed)));
    if (!is_float(kind.type)) continue;
    CHECK(are_related(data,
                      stepped(data, kind.type, element_bytes(kind.type) > 1 ? 1 : 0.2, 2, seed)));
    CHECK(!are_related(data, kind.make(data.size(), seed + 100)));
  }
  CHECK(!are_related(Bytes(64 * kib), Bytes(64 * kib)));
}

TEST_CASE("a fingerprint is the same at any address, and for a collision", "[pipeline]") {
  const Bytes data = kind_named("weights").make(GENERATE(8192, 50001), 1);
  Bytes shifted(3 + data.size());
  std::ranges::copy(data, shifted.begin() + 3);
  CHECK(Fingerprint::of(&shifted[3], data.size()).distance_to(print_of(data)) == 0);
  const Bytes other = colliding_with(data, 1);
  CHECK(other != data);
  CHECK(print_of(other).distance_to(print_of(data)) == 0);
}

TEST_CASE("of a cycle that is too long for the memory, as much as fits has a base", "[pipeline]") {
  const u32 usable = GENERATE(0, 10, 50, 100, 200);
  Sender sender(usable);
  CHECK(sender.cycle(0, 100, 4) == std::min(usable, 100U));
  CHECK(sender.row.tiles == 100);
}

TEST_CASE("a cycle that is longer than the directory still fills it", "[pipeline]") {
  Sender sender(100);
  CHECK(sender.cycle(0, 2 * Sender::entries, 12) >= 95);
}

TEST_CASE("chunks that come once or twice evict nothing, and take little", "[pipeline]") {
  const int times = GENERATE(1, 2);
  Sender sender(40);
  REQUIRE(sender.cycle(0, 40, 3, 1, times) >= 25);
  CHECK(sender.cycle(0, 40, 20, 2, times) >= (times == 1 ? 40 : 25));
  CHECK(sender.row.tiles <= (times == 1 ? 40 : 100));

  Sender flooded(40);
  REQUIRE(flooded.cycle(0, 40, 3) == 40);
  CHECK(flooded.cycle(0, 40, 2, 50) == 40);
}

TEST_CASE("chunks that have stopped coming give way to others", "[pipeline]") {
  Sender sender(50);
  REQUIRE(sender.cycle(0, 50, 3) == 50);
  CHECK(sender.cycle(100, 50, 12) == 50);
}

TEST_CASE("a note that names tiles which the rank does not hold is refused", "[pipeline]") {
  std::vector<u64> memory(engine::History::bytes_for(2) / sizeof(u64));
  auto* const history = new (memory.data()) engine::History({}, {});
  codec::Work work{.bytes = codec::tile_bytes};
  CHECK(history->apply({1}, {}, work));
  CHECK(!history->apply({1}, {.use = codec::BaseUse::updating}, work));
  CHECK(!history->apply({1}, {.first_tile = ~0U, .use = codec::BaseUse::keeping}, work));
  work.bytes = 0;
  CHECK(!history->apply({1}, {.use = codec::BaseUse::digests}, work));
  CHECK(work.mirror.memory == nullptr);
}

}  // namespace venturi::test
