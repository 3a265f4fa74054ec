// What a program depends on, besides its seed.
#pragma once

#include <bitset>
#include <random>

#include "tests/differential/nccl_model.hpp"

namespace venturi::differential {

/// What can be left out of programs, to tell one fault from another.
enum class Feature : u8 {
  mixed_types,       ///< The ends of an operation that reduces nothing name different types.
  mixed_forms,       ///< One rank's all-to-all, gather or scatter meets sends and receives.
  eager_sends,       ///< Sends must complete before their receives are called.
  eager_broadcasts,  ///< The same for a broadcast's root.
  wide_groups,       ///< A group has several communicators.
  huge_groups,
  graphs,
  threads,
  lifetimes,         ///< A communicator is created and ended.
  early_destroy,     ///< It is destroyed before its last messages are received.
  pending_creation,  ///< It is created while another has a receive pending.
  verdict_sizes,     ///< Sizes either side of each that a trial can find.
  replies,           ///< A group receives what a peer sends only after some of that group's work.
};

inline constexpr std::array<std::string_view, 13> feature_names = {
    "mixed-types",      "mixed-forms",   "eager-sends", "eager-broadcasts", "wide-groups",
    "huge-groups",      "graphs",        "threads",     "lifetimes",        "early-destroy",
    "pending-creation", "verdict-sizes", "replies"};

struct Settings {
  int ranks = 2;
  bool on_device = false;
  bool on_sockets = true;
  bool repeats = false;  ///< Programs have several turns, whose inputs are mostly alike.
  std::bitset<feature_names.size()> left_out;

  [[nodiscard]] bool has(Feature feature) const { return !left_out[static_cast<size_t>(feature)]; }

  [[nodiscard]] Rules rules() const {
    Capacity capacity = on_sockets ? Capacity::of_sockets(ranks) : Capacity::within_host();
    if (!has(Feature::eager_sends)) capacity.bytes = 0;
    if (!has(Feature::eager_broadcasts)) capacity.broadcast_bytes = 0;
    return {capacity, on_device, has(Feature::replies)};
  }
};

/// Unlike the standard distributions, it gives the same numbers with every library.
class Random {
 public:
  explicit Random(u64 seed) : engine_(seed) {}

  u64 bits() { return engine_(); }

  template <class Number>
  Number below(Number limit) {
    return static_cast<Number>(engine_() % static_cast<u64>(limit));
  }

  int between(int least, int most) { return least + below(most - least + 1); }
  bool one_in(int times) { return below(times) == 0; }

  template <class Value>
  Value one_of(const std::vector<Value>& values) {
    return values[below(values.size())];
  }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }

  std::vector<int> shuffled(std::vector<int> values) {
    for (size_t left = values.size(); left > 1; --left)
      std::swap(values[left - 1], values[below(left)]);
    return values;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace venturi::differential
