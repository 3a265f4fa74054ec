#include "tests/differential/nccl_model.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace venturi::differential {
namespace {

/// The messages from one rank to another on one communicator.
struct Route {
  std::vector<size_t> bytes;
  // Each of these is for the sender, and then the receiver.
  std::array<int, 2> last_operation = {none, none};
  std::array<size_t, 2> listed{};
  std::array<size_t, 2> started{};
  size_t called = 0;  ///< The sends whose groups have nothing earlier to wait for.
};

struct Transfer {
  Route* route;
  size_t side;
  size_t number;
};

struct Kernel {
  int rank = 0;
  int comm = 0;
  std::set<int> streams;
  std::vector<size_t> after;
  int bundle = none;
  int bundle_calls = 0;
  std::vector<std::vector<Transfer>> rounds;
  std::vector<Transfer> announced;  ///< Receives whose sends must be called before it starts.
  bool is_called = false;
  size_t stage = 0;  ///< Waiting, in its bundle, and then in each round.
  bool done = false;
};

/// What later kernels of a rank wait for.
struct Order {
  std::vector<size_t> host;
  std::map<int, std::vector<size_t>> streams;
  std::map<int, std::vector<size_t>> comms;
};

void append(std::vector<size_t>& to, const std::vector<size_t>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

class Simulation {
 public:
  /// Bit i of `reversals` reverses the launches of the i-th group that has a choice.
  Simulation(const Program& program, const Rules& rules, u32 reversals)
      : program_(program), rules_(rules), reversals_(reversals) {}

  /// False if NCCL forbids the steps.
  bool add(int rank, const Steps& steps) {
    Order order;
    called_.clear();
    for (const Step& step : steps) {
      if (step.action == Action::synchronize) append(order.host, order.streams[step.target]);
      std::vector<Kernel> group;
      if (!make_kernels(rank, step, group) || !choose_order(group)) return false;
      launch(std::move(group), order);
    }
    return true;
  }

  bool run() {
    for (bool moved = true; moved;) {
      moved = false;
      for (Kernel& kernel : kernels_) {
        while (advance(kernel)) moved = true;
      }
    }
    return std::ranges::all_of(kernels_, &Kernel::done);
  }

  [[nodiscard]] int choices() const { return choices_; }

 private:
  [[nodiscard]] bool bundle_has(int bundle, int operation) const {
    return operation < std::ssize(program_.operations) &&
           program_.operations[operation].bundle == bundle;
  }

  bool make_kernels(int rank, const Step& step, std::vector<Kernel>& group) {
    std::map<std::pair<const Route*, size_t>, size_t> rounds;
    for (const Call& call : step.calls) {
      const Operation& operation = program_.operations[call.operation];
      auto kernel = std::ranges::find(group, operation.comm, &Kernel::comm);
      if (kernel == group.end()) kernel = group.insert(kernel, {rank, operation.comm});
      kernel->streams.insert(call.stream);
      const int source = operation.parts[operation.part_of(rank)].source;
      if (source != none && !called_.contains(source)) return false;
      const bool in_order = operation.is_point_to_point()
                                ? add_messages(*kernel, call.operation, rounds)
                                : add_collective(*kernel, call.operation);
      if (!in_order) return false;
    }
    for (const Call& call : step.calls) called_.insert(call.operation);
    return std::ranges::all_of(group, [&](const Kernel& kernel) {
      const bool whole =
          kernel.bundle == none || !bundle_has(kernel.bundle, kernel.bundle + kernel.bundle_calls);
      // Where calls block, a drop-in runs those that it forwards before its own, not beside them.
      if (!rules_.has_streams && group.size() > 1 && kernel.bundle != none) return false;
      return whole && program_.communicators[kernel.comm].blocking ==
                          program_.communicators[group.front().comm].blocking;
    });
  }

  bool add_collective(Kernel& kernel, int operation) {
    if (kernel.bundle == none) {
      kernel.bundle = program_.operations[operation].bundle;
      std::vector<int>& earlier = bundles_[{kernel.rank, kernel.comm}];
      if (!earlier.empty() && earlier.back() >= kernel.bundle) return false;
      earlier.push_back(kernel.bundle);
    }
    return bundle_has(kernel.bundle, operation) &&
           operation == kernel.bundle + kernel.bundle_calls++;
  }

  bool add_messages(Kernel& kernel, int number,
                    std::map<std::pair<const Route*, size_t>, size_t>& rounds) {
    const Operation& operation = program_.operations[number];
    for (int to = 0; to < operation.shape.ranks; ++to) {
      for (const support::Piece& piece : operation.shape.pieces(to)) {
        const std::array ends = {operation.parts[piece.from].rank, operation.parts[to].rank};
        const size_t side = ends[0] == kernel.rank ? 0 : 1;
        if (ends[0] == ends[1] || ends.at(side) != kernel.rank) continue;
        Route& route = routes_[{kernel.comm, ends[0], ends[1]}];
        if (std::exchange(route.last_operation.at(side), number) > number) return false;
        if (side == 0) route.bytes.push_back(piece.bytes);
        const size_t round = rounds[{&route, side}]++;
        if (round == kernel.rounds.size()) kernel.rounds.emplace_back();
        kernel.rounds[round].push_back({&route, side, route.listed.at(side)++});
      }
    }
    return true;
  }

  /// Only two kernels may share streams, so that there are two orders to try.
  bool choose_order(std::vector<Kernel>& group) {
    std::set<int> streams;
    bool shares = false;
    for (const Kernel& kernel : group) {
      for (const int stream : kernel.streams) shares |= !streams.insert(stream).second;
    }
    if (!shares || !rules_.has_streams) return true;
    constexpr int most_choices = 3;
    if (group.size() > 2 || choices_ == most_choices) return false;
    if ((reversals_ >> choices_++) % 2 == 1) std::ranges::reverse(group);
    return true;
  }

  static std::vector<Transfer> receives_of(std::span<const Kernel> group) {
    std::vector<Transfer> receives;
    for (const Kernel& kernel : group) {
      for (const std::vector<Transfer>& round : kernel.rounds)
        std::ranges::copy_if(round, std::back_inserter(receives), &Transfer::side);
    }
    return receives;
  }

  void launch(std::vector<Kernel> group, Order& order) {
    const size_t first = kernels_.size();
    std::vector<size_t> all;
    std::vector<size_t> before_any;
    const std::vector<Transfer> announced =
        rules_.has_replies ? std::vector<Transfer>() : receives_of(group);
    for (Kernel& kernel : group) {
      kernel.announced = announced;
      const std::vector own = {kernels_.size()};
      kernel.after = order.host;
      append(kernel.after, std::exchange(order.comms[kernel.comm], own));
      if (!rules_.has_streams) kernel.streams.clear();
      for (const int stream : kernel.streams)
        append(kernel.after, std::exchange(order.streams[stream], own));
      append(before_any, kernel.after);
      append(all, own);
      kernels_.push_back(std::move(kernel));
    }
    if (!rules_.has_streams && !all.empty()) order.host = all;
    if (!rules_.fuses_groups) return;
    std::erase_if(before_any, [&](size_t index) { return index >= first; });
    for (Kernel& kernel : std::span(kernels_).subspan(first)) {
      kernel.after = before_any;
      order.comms[kernel.comm] = all;
      for (const int stream : kernel.streams) order.streams[stream] = all;
    }
  }

  bool has_all_ranks(int bundle) {
    return arrivals_[bundle] == program_.operations[bundle].shape.ranks;
  }

  bool is_bundle_over(const Kernel& kernel) {
    size_t waiting = 0;
    size_t longest = 0;
    for (const int bundle : bundles_[{kernel.rank, kernel.comm}]) {
      if (bundle > kernel.bundle || has_all_ranks(bundle)) continue;
      const Operation& operation = program_.operations[bundle];
      if (operation.shape.pattern != Pattern::broadcast || bundle_has(bundle, bundle + 1) ||
          operation.parts[operation.shape.root].rank != kernel.rank)
        return false;
      ++waiting;
      longest = std::max(longest, operation.shape.bytes());
    }
    return waiting <= rules_.capacity.room_for(Pattern::broadcast, longest);
  }

  [[nodiscard]] bool is_over(const Transfer& transfer) const {
    const size_t met = transfer.route->started.at(1 - transfer.side);
    if (met > transfer.number) return true;
    if (transfer.side == 1) return false;
    const auto waiting = std::span(transfer.route->bytes).subspan(met, transfer.number + 1 - met);
    return waiting.size() <= rules_.capacity.room_for(Pattern::send, std::ranges::max(waiting));
  }

  bool is_stage_over(const Kernel& kernel) {
    if (kernel.stage == 0) {
      return std::ranges::all_of(kernel.announced, [](const Transfer& receive) {
        return receive.route->called > receive.number;
      });
    }
    if (kernel.stage == 1) return kernel.bundle == none || is_bundle_over(kernel);
    return std::ranges::all_of(kernel.rounds[kernel.stage - 2],
                               [&](const Transfer& transfer) { return is_over(transfer); });
  }

  bool call(Kernel& kernel) {
    if (!std::ranges::all_of(kernel.after, [&](size_t index) { return kernels_[index].done; }))
      return false;
    for (const std::vector<Transfer>& round : kernel.rounds) {
      for (const Transfer& transfer : round) transfer.route->called += transfer.side == 0 ? 1 : 0;
    }
    return kernel.is_called = true;
  }

  bool advance(Kernel& kernel) {
    if (!kernel.is_called) return call(kernel);
    if (kernel.done || !is_stage_over(kernel)) return false;
    if (++kernel.stage == 1) {
      if (kernel.bundle != none) ++arrivals_[kernel.bundle];
    } else if (kernel.stage - 2 < kernel.rounds.size()) {
      for (const Transfer& transfer : kernel.rounds[kernel.stage - 2])
        ++transfer.route->started.at(transfer.side);
    } else {
      kernel.done = true;
    }
    return true;
  }

  const Program& program_;
  const Rules& rules_;
  u32 reversals_;
  int choices_ = 0;
  std::set<int> called_;  ///< The operations in the earlier steps of the rank being added.
  std::vector<Kernel> kernels_;
  std::map<std::array<int, 3>, Route> routes_;               ///< By communicator, from and to.
  std::map<std::pair<int, int>, std::vector<int>> bundles_;  ///< By rank and communicator.
  std::map<int, int> arrivals_;                              ///< By bundle.
};

}  // namespace

size_t Capacity::room_for(Pattern pattern, size_t longest_bytes) const {
  constexpr std::array<size_t, 4> limits = {16 * kib, 128 * kib, mib, 4 * mib};
  const auto* limit = std::ranges::lower_bound(limits, longest_bytes);
  if (limit == limits.end()) return 0;
  const size_t in_all = pattern == Pattern::broadcast ? broadcast_bytes : bytes;
  return std::min(messages.at(limit - limits.begin()), in_all / std::max<size_t>(longest_bytes, 1));
}

// A connection is sure to hold 5 MiB: NCCL's 8 steps of 128 KiB, and Linux's send buffer of 4 MiB.
// It holds more only if earlier traffic has grown its receive buffer. Two ranks spread a long
// message over two connections. Short messages and broadcasts may take a protocol that doubles
// their bytes.
Capacity Capacity::of_sockets(int ranks) {
  return {{90, 40, 9, 2}, (ranks == 2 ? 10 : 5) * mib, 1280 * kib};
}

Capacity Capacity::within_host() { return {{8, 8, 8, 0}, 512 * kib, 32 * kib}; }

bool completes(const Program& program, const Script& script, const Rules& rules) {
  for (u32 reversals = 0;; ++reversals) {
    Simulation simulation(program, rules, reversals);
    for (int rank = 0; rank < std::ssize(script); ++rank) {
      if (!simulation.add(rank, script[rank])) return false;
    }
    if (!simulation.run()) return false;
    if (reversals + 1 == 1U << simulation.choices()) return true;
  }
}

}  // namespace venturi::differential
