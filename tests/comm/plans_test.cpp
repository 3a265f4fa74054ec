#include "comm/calls/plans.hpp"

#include <iostream>
#include <iterator>
#include <numeric>
#include <random>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "tests/harness/harness.hpp"
#include "tests/pipeline/operations.hpp"
#include "tests/pipeline/simulator.hpp"
#include "tools/support/call.hpp"

namespace venturi::test {
namespace {

using support::Call;
using support::nobody;
using support::Pattern;
using Hosts = std::vector<u64>;

/// Each call of a test has its own addresses.
support::Layout addresses_of(const Call& call, int rank, bool in_place, size_t turn) {
  support::Layout layout = call.layout(rank, in_place);
  layout.input_offset += (2 * turn + 1) << 40;
  layout.output_offset += (2 * turn + (in_place ? 1 : 2)) << 40;
  return layout;
}

u8* pointer(size_t address) { return same_bits<u8*>(address); }

/// `ends_group(rank, turn)` says where each rank ends its groups.
Programs programs_of(const Topology& topology, const std::vector<Call>& calls,
                     bool in_place = false, const std::function<bool(int, size_t)>& ends_group = {},
                     PlanSettings settings = {}) {
  Programs programs(static_cast<size_t>(topology.ranks()));
  for (int rank = 0; rank < topology.ranks(); ++rank) {
    std::vector<Operation> group;
    for (size_t turn = 0; turn < calls.size(); ++turn) {
      const Call& call = calls[turn];
      const support::Layout at = addresses_of(call, rank, in_place && call.can_be_in_place(), turn);
      add_operations(call, rank, {pointer(at.input_offset), pointer(at.output_offset)}, group);
      if (turn + 1 < calls.size() && !(ends_group && ends_group(rank, turn))) continue;
      programs.at(rank).push_back({group, plan_group(rank, topology, group, settings)});
      group.clear();
    }
  }
  return programs;
}

Programs programs_of(const Hosts& hosts, const std::vector<Call>& calls, bool in_place = false,
                     const std::function<bool(int, size_t)>& ends_group = {}) {
  return programs_of(Topology(hosts), calls, in_place, ends_group);
}

Call call_of(Pattern pattern, const Hosts& hosts, size_t count, int root = 0) {
  return {pattern, static_cast<int>(hosts.size()), count, ElementType::u8, {}, root};
}

Hosts even(size_t hosts, size_t ranks_each) {
  Hosts placement(hosts * ranks_each);
  for (size_t rank = 0; rank < placement.size(); ++rank) placement[rank] = rank / ranks_each;
  return placement;
}

/// The ranks in an origin, sorted.
std::vector<int> ranks_in(std::string origin) {
  std::erase_if(origin, [](char letter) { return letter == '(' || letter == ')'; });
  std::istringstream text(origin);
  std::vector<int> ranks(std::istream_iterator<int>{text}, {});
  std::ranges::sort(ranks);
  return ranks;
}

/// Empty if each piece of the rank's output has the right bytes of the right ranks' inputs.
std::string flaw_in(const Simulation& run, const Call& call, int rank, bool in_place,
                    size_t turn = 0) {
  const support::Layout at = addresses_of(call, rank, in_place && call.can_be_in_place(), turn);
  const Simulation::Memory& memory = run.written.at(rank);
  std::vector<int> everyone(static_cast<size_t>(call.ranks));
  std::iota(everyone.begin(), everyone.end(), 0);
  for (const support::Piece& piece : call.pieces(rank)) {
    const std::vector<int> sources = piece.from == nobody ? everyone : std::vector{piece.from};
    const size_t start = at.output_offset + piece.offset;
    if (sources == std::vector{rank} && start == at.input_offset + piece.from_offset) continue;
    // A swap's buffers start at its part.
    const size_t from = call.pattern == Pattern::alltoallv ? 0 : piece.from_offset;
    for (size_t done = 0; done < piece.bytes;) {
      const auto found = memory.find(pointer(start + done));
      if (found == memory.end() || ranks_in(*found->second.origin) != sources ||
          found->second.offset != from + done) {
        return concat(name_of(call.pattern), " is wrong on rank ", rank, " at ",
                      piece.offset + done);
      }
      done += found->second.bytes;
    }
  }
  return {};
}

const std::vector<Hosts> placements = {{0},
                                       {0, 0},
                                       {0, 1, 2},
                                       even(1, 5),
                                       even(2, 4),
                                       even(3, 2),
                                       {7, 3, 7, 3},
                                       {0, 0, 1},
                                       {0, 1, 1, 1},
                                       {5, 2, 2, 9, 5, 2, 2, 4},
                                       {0, 0, 0, 0, 0, 0, 0, 1, 2, 2, 2, 3, 3}};

using Machines = std::vector<Whereabouts>;

/// So many GPUs share each of a host's islands.
struct HostKind {
  u64 on_socket = 64;
  u64 on_switch = 1;
  u64 on_nvlink = 1;
  u64 hosts_on_nvlink = 1;
};

const std::vector<HostKind> host_kinds = {{}, {4}, {4, 2}, {4, 1, 2}, {64, 64, 64, 4}};

Machines machines_of(const Hosts& hosts, HostKind kind) {
  Machines ranks;
  std::map<u64, u64> seen;
  for (const u64 host : hosts) {
    const u64 own = seen[host]++;
    ranks.push_back({host,
                     {host / kind.hosts_on_nvlink, own / kind.on_socket,
                      own / std::max(kind.on_switch, kind.on_nvlink), own / kind.on_nvlink}});
  }
  return ranks;
}

/// Hosts of 8, but for every `period`th, which has `odd` ranks.
Hosts uneven(size_t hosts, size_t period, size_t odd) {
  Hosts placement;
  for (size_t host = 0; host < hosts; ++host)
    placement.insert(placement.end(), host % period == 1 ? odd : 8, host);
  return placement;
}

bool is_rooted(Pattern pattern) {
  return pattern == Pattern::broadcast || pattern == Pattern::reduce;
}

/// In the bytes on one edge of NCCL's ring, which has one across each border in each direction.
struct Loads {
  double shared = 0;   ///< The most across the border of a host, socket, switch or NVLink island.
  double own = 0;      ///< The most across that of a rank.
  double network = 0;  ///< The total between hosts that NVLink does not join.
};

Loads loads_of(const Machines& ranks, Pattern pattern) {
  Call call{pattern, static_cast<int>(ranks.size()),        0, ElementType::u8,
            {},      static_cast<int>(ranks.size() * 3 / 7)};
  call.count = 256 * mib / call.blocks();
  const Simulation run =
      simulate(programs_of(Topology(ranks), {call}, pattern == Pattern::allreduce),
               {.chunk_bytes = 64 * mib});
  REQUIRE(run.fault == "");
  constexpr size_t keys = 4;
  std::map<std::tuple<std::vector<u64>, bool>, u64> crossing;
  std::map<std::vector<u64>, int> sizes;
  const auto island_of = [&](int rank, size_t depth) {
    std::vector<u64> island(ranks.at(rank).islands.begin(),
                            ranks.at(rank).islands.begin() + std::min(depth + 1, keys));
    if (depth == keys) island.push_back(rank);
    return island;
  };
  for (size_t depth = 0; depth <= keys; ++depth) {
    for (int rank = 0; rank < call.ranks; ++rank) ++sizes[island_of(rank, depth)];
    for (const auto& [ends, bytes] : run.link_bytes) {
      if (island_of(ends.first, depth) == island_of(ends.second, depth)) continue;
      crossing[{island_of(ends.first, depth), true}] += bytes;
      crossing[{island_of(ends.second, depth), false}] += bytes;
    }
  }
  const double share = is_rooted(pattern) ? 1
                                          : (pattern == Pattern::allreduce ? 2.0 : 1.0) *
                                                (call.ranks - 1) / call.ranks;
  Loads loads;
  for (const auto& [border, bytes] : crossing) {
    const auto& [island, is_outgoing] = border;
    const double load = static_cast<double>(bytes) / share / static_cast<double>(call.bytes());
    double& most = sizes[island] > 1 ? loads.shared : loads.own;
    most = std::max(most, load);
    if (island.size() == 1 && is_outgoing) loads.network += load;
  }
  return loads;
}

constexpr std::array ring_patterns = {Pattern::allreduce, Pattern::reducescatter,
                                      Pattern::allgather, Pattern::broadcast, Pattern::reduce};

}  // namespace

TEST_CASE("every operation puts every chunk in its place, on any placement", "[plans]") {
  const Hosts hosts = GENERATE(from_range(placements));
  for (size_t pattern = 0; pattern < support::pattern_names.size(); ++pattern) {
    u64 seed = 0;
    for (const size_t count : {0, 1, 129, 1000, 5001}) {
      for (const bool in_place : {false, true}) {
        ++seed;
        const Call call = call_of(static_cast<Pattern>(pattern), hosts, count,
                                  static_cast<int>(seed % hosts.size()));
        CAPTURE(hosts, name_of(call.pattern), count, in_place, call.root);
        const Simulation run = simulate(programs_of(hosts, {call}, in_place),
                                        {.slots = seed % 3 == 0 ? 4U : 1U, .seed = seed});
        REQUIRE(run.fault == "");
        for (int rank = 0; rank < call.ranks; ++rank)
          CHECK(flaw_in(run, call, rank, in_place) == "");
      }
    }
  }
}

TEST_CASE("pieces of any sizes and places are gathered, and reduced in the usual order",
          "[plans]") {
  const Hosts hosts = GENERATE(from_range(placements));
  const bool gathers = GENERATE(true, false);
  const u64 seed = GENERATE(range(0, 6));
  CAPTURE(hosts, gathers, seed);
  std::mt19937_64 random(seed);
  std::vector<BufferRange> pieces(hosts.size());
  u64 end = 0;
  u64 total = 0;
  for (BufferRange& piece : std::views::reverse(pieces)) {
    piece = {end + random() % 9, random() % 4 * (random() % 2000)};
    end = piece.offset + piece.bytes;
    total += piece.bytes;
  }
  constexpr size_t input = size_t{1} << 40;
  constexpr size_t output = size_t{2} << 40;
  Programs programs;
  for (const BufferRange& own : pieces) {
    const std::vector<Operation> group = {
        {.signature = {.count = total,
                       .kind = gathers ? OperationKind::allgather : OperationKind::reducescatter,
                       .type = ElementType::u8},
         .input = {pointer(input), gathers ? own.bytes : end},
         .output = {pointer(output), gathers ? end : own.bytes},
         .pieces = pieces}};
    const auto rank = static_cast<int>(programs.size());
    programs.push_back({{group, plan_group(rank, Topology(hosts), group)}});
  }
  const Simulation run = simulate(programs, {.slots = seed % 3 == 0 ? 4U : 1U, .seed = seed});
  REQUIRE(run.fault == "");
  const Simulation usual =
      simulate(programs_of(hosts, {call_of(Pattern::reducescatter, hosts, 1)}), {});
  const std::string order = *usual.written.at(0).begin()->second.origin;
  for (size_t rank = 0; rank < hosts.size(); ++rank) {
    for (size_t owner = 0; owner < hosts.size(); ++owner) {
      const auto [offset, bytes] = pieces[owner];
      for (u64 done = 0; done < bytes && (gathers || owner == rank);) {
        const auto& value =
            run.written.at(rank).at(pointer(output + (gathers ? offset : 0) + done));
        CHECK(*value.origin == (gathers ? concat(owner) : order));
        CHECK(value.offset == (gathers ? 0 : offset) + done);
        done += value.bytes;
      }
    }
  }
}

TEST_CASE("deltas ask every receiver first, move no more data, and mix with other calls",
          "[plans]") {
  const Hosts hosts = GENERATE(from_range(placements));
  std::mt19937_64 random(hosts.size());
  for (u64 seed = 0; seed < 40; ++seed) {
    std::vector<Call> calls;
    for (u64 left = 1 + seed % 5; left > 0; --left) {
      const auto pattern = static_cast<Pattern>(random() % support::pattern_names.size());
      calls.push_back(call_of(
          left % 2 == 0
              ? pattern
              : std::array{Pattern::send, Pattern::sendrecv, Pattern::broadcast, Pattern::allgather}
                    .at(random() % 4),
          hosts, random() % 4 * 700, static_cast<int>(random() % hosts.size())));
    }
    const bool in_place = seed % 2 == 0;
    const Simulation in_full = simulate(programs_of(hosts, calls, in_place), {});
    for (Call& call : calls) call.is_delta = call.can_be_delta() && random() % 4 != 0;
    CAPTURE(hosts, seed);
    Simulation run = simulate(
        programs_of(hosts, calls, in_place, [&](int, size_t) { return random() % 2 == 0; }),
        {.slots = seed % 3 == 0 ? 4U : 1U, .seed = seed});
    REQUIRE(run.fault == "");
    for (const auto& [link, bytes] : in_full.link_bytes) CHECK(run.link_bytes[link] == bytes);
    for (size_t turn = 0; turn < calls.size(); ++turn) {
      for (int rank = 0; rank < std::ssize(hosts); ++rank)
        CHECK(flaw_in(run, calls[turn], rank, in_place, turn) == "");
    }
  }
}

TEST_CASE("reductions go in rank order within a host, then in host order", "[plans]") {
  const auto order = [](Pattern pattern, const Hosts& hosts, int root = 0) {
    const Simulation run = simulate(programs_of(hosts, {call_of(pattern, hosts, 3000, root)}), {});
    std::set<std::string> origins;
    for (const Simulation::Memory& memory : run.written) {
      for (const auto& [place, value] : memory) origins.insert(*value.origin);
    }
    return origins.size() == 1 ? *origins.begin() : "not one order";
  };
  for (const Pattern pattern : {Pattern::allreduce, Pattern::reducescatter}) {
    CHECK(order(pattern, {4, 4, 4}) == "(0 1 2)");
    CHECK(order(pattern, {9, 1, 5}) == "(0 1 2)");
    CHECK(order(pattern, even(2, 3)) == "((0 1 2) (3 4 5))");
    CHECK(order(pattern, {8, 2, 5, 2, 8, 8}) == "((0 4 5) (1 3) 2)");
  }
  CHECK(order(Pattern::allreduce, even(32, 1)).starts_with("(0 1 2 3 4 5 6 7 8 9 10 "));
  CHECK(order(Pattern::allreduce, even(35, 1)).starts_with("((0 1 2 3 4 5 6) (7 8 "));
  CHECK(order(Pattern::allreduce, even(16, 3))
            .starts_with("((0 1 2) (3 4 5) (6 7 8) (9 10 11) (12 "));
  CHECK(order(Pattern::allreduce, even(17, 2)).starts_with("(((0 1) (2 3) (4 5) (6 7)) ((8 9) "));
  CHECK(order(Pattern::reduce, even(1, 4), 1) == "(1 (0 (3 2)))");
  CHECK(order(Pattern::reduce, {0, 1, 0, 1, 0}, 2) == "(2 (0 (4 (3 1))))");
}

TEST_CASE("what goes to several ranks is encoded once", "[plans]") {
  const auto encodings = [](Pattern pattern, const Hosts& hosts) {
    const Simulation run = simulate(programs_of(hosts, {call_of(pattern, hosts, 3000)}), {});
    int most = 0;
    for (const Simulation::Memory& memory : run.written) {
      for (const auto& [place, value] : memory) most = std::max(most, value.encodings);
    }
    return most;
  };
  for (const Hosts& hosts : {even(1, 6), even(3, 2)}) {
    CHECK(encodings(Pattern::allgather, hosts) == 1);
    CHECK(encodings(Pattern::broadcast, hosts) == 1);
  }
  CHECK(encodings(Pattern::allreduce, even(1, 6)) == 2);
  CHECK(encodings(Pattern::allreduce, even(3, 2)) == 3);
}

TEST_CASE("on even placements, no link carries more than on NCCL's ring, nor does the network",
          "[plans]") {
  const auto [hosts, ranks_each] = GENERATE(table<size_t, size_t>({{1, 2},
                                                                   {1, 8},
                                                                   {3, 1},
                                                                   {2, 4},
                                                                   {3, 5},
                                                                   {2, 8},
                                                                   {3, 8},
                                                                   {16, 4},
                                                                   {128, 1},
                                                                   {20, 8},
                                                                   {64, 8},
                                                                   {8, 64}}));
  // Five ranks fill sockets unevenly, and each kind takes over a second among 512.
  const size_t kinds = ranks_each == 5 || hosts * ranks_each == 512 ? 1 : host_kinds.size();
  for (const HostKind& kind : std::span(host_kinds).first(kinds)) {
    const Machines ranks = machines_of(even(hosts, ranks_each), kind);
    const auto edges = static_cast<double>(ranks.back().islands[0] + 1);
    // Of up to two levels, a chain leaves one edge idle. With more, it comes back to the root's
    // host.
    const double chain_edges = Topology(ranks).levels() <= 2 ? edges - 1 : edges;
    for (const Pattern pattern : ring_patterns) {
      CAPTURE(hosts, ranks_each, &kind - host_kinds.data(), name_of(pattern));
      const auto [shared, own, network] = loads_of(ranks, pattern);
      CHECK(shared <= 1.001);
      CHECK(own <= 1.001);
      CHECK(own >= 0.999);
      CHECK(network <= 1.001 * (is_rooted(pattern) ? chain_edges : edges));
    }
  }
}

// It prints its figures, and under scripts/soak goes up to 4,096 ranks.
TEST_CASE("where some hosts have fewer ranks, a link that ranks share carries little more",
          "[plans][loads]") {
  std::vector<Hosts> jobs = {uneven(3, 3, 4), uneven(4, 4, 7), uneven(16, 8, 5), uneven(23, 23, 6)};
  if (trials(0, 1) == 1)
    jobs.insert(jobs.end(), {even(128, 8), uneven(127, 16, 7), even(512, 8), uneven(509, 32, 4)});
  for (const Hosts& hosts : jobs) {
    std::pair<double, double> most;
    for (const HostKind& kind :
         std::span(host_kinds)
             .subspan(hosts.size() > 2000 ? 2 : 0, hosts.size() > 2000 ? 1 : host_kinds.size())) {
      for (const Pattern pattern : ring_patterns) {
        const Loads loads = loads_of(machines_of(hosts, kind), pattern);
        CAPTURE(hosts.size(), &kind - host_kinds.data(), name_of(pattern));
        CHECK(loads.shared <= (hosts.size() < 30 ? 1.06 : 1.05));
        most = {std::max(most.first, loads.shared), std::max(most.second, loads.own)};
      }
    }
    std::cout << hosts.size() << " ranks on " << hosts.back() + 1 << " hosts: at most "
              << most.first << " times the ring's bytes on a shared link, and " << most.second
              << " on a rank's own\n";
  }
}

// The order of a sum has every host's part of a piece meet at its owner.
TEST_CASE("a host far larger than the others is overloaded only where its pieces are given",
          "[plans]") {
  const Machines ranks = machines_of({0, 0, 0, 0, 0, 0, 0, 1, 2, 3}, {});
  CHECK(loads_of(ranks, Pattern::allreduce).shared <= 1);
  CHECK(std::abs(loads_of(ranks, Pattern::reducescatter).shared - 7.0 * 3 / 9) < 0.001);
}

TEST_CASE("sockets of four ranks and of one are overloaded only where pieces are given",
          "[plans]") {
  const Machines ranks = machines_of(even(3, 5), {.on_socket = 4});
  CHECK(loads_of(ranks, Pattern::allreduce).shared <= 1.001);
  CHECK(std::abs(loads_of(ranks, Pattern::reducescatter).shared - 20.0 / 14) < 0.001);
}

TEST_CASE("among islands of any shape, calls are right and keep to the neighbours' rings",
          "[plans]") {
  const u64 seed = GENERATE(range(0, 40));
  std::mt19937_64 random(seed);
  Hosts hosts(2 + random() % (seed % 2 == 0 ? 12 : 70));
  for (u64& host : hosts) host = random() % (1 + seed % 25);
  if (seed % 3 != 0) std::ranges::sort(hosts);
  const HostKind kind{1 + random() % 4, 1 + random() % 2, 1 + random() % 2, 1};
  const Topology topology(machines_of(hosts, seed % 5 == 0 ? HostKind{} : kind));
  std::vector<Call> calls;
  while (calls.size() < 6) {
    Call call = call_of(static_cast<Pattern>(random() % support::pattern_names.size()), hosts,
                        random() % 700, static_cast<int>(random() % hosts.size()));
    call.is_delta = call.can_be_delta() && random() % 2 == 0;
    if (call.pattern != Pattern::alltoallv) calls.push_back(call);
  }
  CAPTURE(seed, hosts);
  const auto ends_group = [&](int, size_t) { return random() % 2 == 0; };
  const Simulation run =
      simulate(programs_of(topology, calls, seed % 4 < 2, ends_group, {.joins_all_pairs = false}),
               {.seed = seed});
  REQUIRE(run.fault == "");
  std::vector<std::vector<int>> neighbours;
  for (int rank = 0; rank < topology.ranks(); ++rank) {
    neighbours.push_back(topology.neighbours_of(rank));
    for (size_t turn = 0; turn < calls.size(); ++turn)
      CHECK(flaw_in(run, calls[turn], rank, seed % 4 < 2, turn) == "");
  }
  const auto knows = [&](int one, int other) {
    return one == other || std::ranges::binary_search(neighbours.at(one), other);
  };
  for (const auto& [ends, bytes] : run.link_bytes) REQUIRE(knows(ends.first, ends.second));
  for (int rank = 0; rank < topology.ranks(); ++rank) {
    for (const int other : neighbours.at(rank)) REQUIRE(knows(other, rank));
  }
}

TEST_CASE("on uneven placements too, a piece crosses the network once for each other host",
          "[plans]") {
  const Hosts hosts = GENERATE(from_range(placements));
  const auto [pattern, trips] = GENERATE(table<Pattern, size_t>({{Pattern::allreduce, 2},
                                                                 {Pattern::reducescatter, 1},
                                                                 {Pattern::allgather, 1},
                                                                 {Pattern::broadcast, 1},
                                                                 {Pattern::reduce, 1}}));
  const Call call = call_of(pattern, hosts, 5000, static_cast<int>(hosts.size() / 2));
  u64 network = 0;
  for (const auto& [ends, bytes] : simulate(programs_of(hosts, {call}), {}).link_bytes) {
    if (hosts.at(ends.first) != hosts.at(ends.second)) network += bytes;
  }
  CHECK(network == trips * (std::set(hosts.begin(), hosts.end()).size() - 1) * call.bytes());
}

TEST_CASE("mixed operations complete however each rank groups them", "[plans]") {
  const Hosts hosts = GENERATE(from_range(placements));
  const u64 seed = GENERATE(range(0, 8));
  CAPTURE(hosts, seed);
  std::mt19937_64 random(seed);
  std::vector<Call> calls(12);
  for (Call& call : calls) {
    const auto pattern = static_cast<Pattern>(random() % support::pattern_names.size());
    const size_t count = random() % 1500;
    call = call_of(pattern, hosts, count, static_cast<int>(random() % hosts.size()));
  }
  const auto ends_group = [&](int, size_t) { return random() % 8 < seed % 4; };
  const Simulation run =
      simulate(programs_of(hosts, calls, seed % 2 == 0, ends_group), {.seed = seed});
  REQUIRE(run.fault == "");
  for (size_t turn = 0; turn < calls.size(); ++turn) {
    for (int rank = 0; rank < calls[turn].ranks; ++rank) {
      CHECK(flaw_in(run, calls[turn], rank, seed % 2 == 0, turn) == "");
    }
  }
}

TEST_CASE("collectives of one kind in a group wait at no fence", "[plans]") {
  const Hosts hosts = even(2, 2);
  const std::vector<Call> calls = {call_of(Pattern::reducescatter, hosts, 900),
                                   call_of(Pattern::allgather, hosts, 900),
                                   call_of(Pattern::allreduce, hosts, 900)};
  CHECK(simulate(programs_of(hosts, calls), {.heeds_fences = false}).fault == "");
}

TEST_CASE("a grouped send and receive meet ungrouped ones in either order, or deadlock",
          "[plans]") {
  const Hosts hosts = {0, 0};
  const Programs grouped = programs_of(hosts, {call_of(Pattern::sendrecv, hosts, 9000)});
  const auto alone = [&](int rank, size_t index) {
    const std::vector<Operation> group = {grouped.at(rank)[0].operations.at(index)};
    return Batch{group, plan_group(rank, Topology(hosts), group)};
  };
  CHECK(simulate({grouped[0], {alone(1, 0), alone(1, 1)}}, {}).fault == "");
  CHECK(simulate({grouped[0], {alone(1, 1), alone(1, 0)}}, {}).fault == "");
  CHECK_THAT(simulate({{alone(0, 0), alone(0, 1)}, {alone(1, 0), alone(1, 1)}}, {}).fault,
             mentions("deadlock"));
}

TEST_CASE("the simulator finds what it is for", "[plans]") {
  const Hosts hosts = {0, 0, 0};
  const auto broadcast = [&](size_t count, int root) {
    return call_of(Pattern::broadcast, hosts, count, root);
  };
  Programs odd_one = programs_of(hosts, {broadcast(100, 0)});
  odd_one[2] = programs_of(hosts, {broadcast(99, 0)})[2];
  CHECK_THAT(simulate(odd_one, {}).fault, mentions("disagree"));
  const Programs mixed =
      programs_of(hosts, {broadcast(100, 0), call_of(Pattern::allgather, hosts, 100)});
  CHECK_THAT(simulate(mixed, {.heeds_fences = false}).fault, mentions("two lanes"));
  CHECK(flaw_in(simulate(mixed, {}), broadcast(100, 1), 2, false) != "");
  Batch shift{{{.input = {pointer(4096)}, .output = {pointer(8192)}}}};
  shift.plan.add_operation({{LaneId{}, {Stage{1024, {Port::input(0)}, {Port::output(256)}}}}});
  CHECK(simulate({{shift}}, {}).fault == "");
  shift.operations[0].output.data = pointer(4096);
  CHECK_THAT(simulate({{shift}}, {}).fault, mentions("overwrote"));
}

}  // namespace venturi::test
