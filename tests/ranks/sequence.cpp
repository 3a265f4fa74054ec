#include "tests/ranks/sequence.hpp"

#include <list>

#include "codec/catalog.hpp"

namespace venturi::test {
namespace {

/// All ranks draw the same, apart from the alignment.
void add_random_trial(const World& world, std::mt19937_64& random, u64 rarity, u64 size_bits,
                      std::list<Trial>& trials) {
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  Call call = world.call({}, pick(all_types()), 0);
  call.pattern = pick(all_patterns());
  call.op = pick(all_ops());
  call.root = static_cast<int>(random() % world.hosts.size());
  const size_t most =
      random() % rarity == 0 ? 6 * test_chunk_bytes : size_t{1} << random() % (size_bits + 1);
  call.count = random() % most / element_bytes(call.type);
  if (call.pattern == Pattern::allreduce && element_bytes(call.type) >= 4)
    call.count *= world.hosts.size();
  trials.emplace_back(world, call,
                      Manner{.seed = random() % 1000,
                             .in_place = random() % 2 == 0,
                             .misalignment = (random() + static_cast<u64>(world.rank)) % 8,
                             .late_factor = random() % 2 == 0});
}

}  // namespace

void run_random_sequence(const World& world, u64 seed, size_t operations, u64 rarity,
                         u64 size_bits) {
  CAPTURE(seed, world.hosts);
  std::mt19937_64 random(seed);
  // NCCL hangs if ranks group its collectives differently, and `auto` hands it the small ones.
  const bool alike = resolve_options({}).link == LinkKind::automatic;
  std::mt19937_64 own(seed + 1000 * static_cast<u64>(alike ? 1 : world.rank + 1));
  for (size_t done = 0; done < operations;) {
    std::list<Trial> trials;
    for (u64 left = 1 + random() % 6; left > 0; --left)
      add_random_trial(world, random, rarity, size_bits, trials);
    done += trials.size();
    CHECK_OK(venturiGroupStart());
    for (const Trial& trial : trials) {
      world.submit(trial);
      if (own() % 4 != 0) continue;
      CHECK_OK(venturiGroupEnd());
      CHECK_OK(venturiGroupStart());
    }
    CHECK_OK(venturiGroupEnd());
    for (const Trial& trial : trials) trial.check();
  }
}

}  // namespace venturi::test
