#include "tests/differential/nccl_generate.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "tests/differential/nccl_patterns.hpp"

namespace venturi::differential {
namespace {

constexpr int non_blocking_comm = 2;

std::vector<int> numbers_below(size_t limit) {
  std::vector<int> numbers(limit);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::vector<Communicator> shared_communicators(int ranks) {
  const std::vector<int> all = numbers_below(ranks);
  std::vector<Communicator> comms = {{all}, {{all.rbegin(), all.rend()}, true, 0}, {all, false}};
  if (ranks > 2) comms.push_back({{0, ranks - 1}, true, 0});
  if (ranks > 3) comms.push_back({{3, 1, 2}, true, 1});
  return comms;
}

void append(Script& script, const Script& more) {
  script.resize(more.size());
  for (size_t rank = 0; rank < more.size(); ++rank)
    script[rank].insert(script[rank].end(), more[rank].begin(), more[rank].end());
}

void on_all_ranks(Script& script, Action action, int target = 0) {
  for (Steps& steps : script) steps.push_back({action, target});
}

void synchronize_all(Script& script) {
  for (int stream = 0; stream < stream_count; ++stream)
    on_all_ranks(script, Action::synchronize, stream);
}

Scope whole_scope(const Program& program) {
  return {numbers_below(program.communicators.size()), numbers_below(stream_count)};
}

void add_mixed(Builder& builder, Script& script) {
  for (int left = builder.random.between(1, 2); left > 0; --left) {
    // With fewer to choose from, more calls depend on each other.
    Scope scope = whole_scope(builder.program);
    scope.comms = builder.random.shuffled(scope.comms);
    scope.comms.resize(builder.random.one_of({1, 2, 2, 3}));
    scope.streams.resize(builder.random.between(2, stream_count));
    append(script, mixed_script(builder, scope));
  }
}

void add_second_thread(Builder& builder) {
  const std::vector<int> comms = builder.random.shuffled(whole_scope(builder.program).comms);
  const auto middle = comms.begin() + std::ssize(comms) / 2;
  builder.program.threads = {mixed_script(builder, {{comms.begin(), middle}, {0, 1}}),
                             mixed_script(builder, {{middle, comms.end()}, {2, 3}})};
}

// Graph g has communicator g and stream g, so the ranks may launch them in any order.
void add_graphs(Builder& builder, Script& script) {
  const std::vector<int> graphs = numbers_below(builder.random.between(1, 2));
  for (const int graph : graphs)
    builder.program.graphs.push_back(mixed_script(builder, {{graph}, {graph}, true}));
  for (Steps& steps : script) {
    for (const int graph : builder.random.shuffled(graphs))
      steps.push_back({Action::launch, graph});
  }
  if (builder.random.one_in(2)) append(script, mixed_script(builder, whole_scope(builder.program)));
  builder.program.turns = builder.random.between(2, 3);
}

int add_creation(Builder& builder, Script& script) {
  Random& random = builder.random;
  const Settings& settings = builder.settings;
  const bool has_pending =
      random.one_in(3) && settings.on_device && settings.has(Feature::pending_creation);
  Communicator made{random.shuffled(numbers_below(settings.ranks))};
  if (!has_pending) {
    made.blocking = !random.one_in(3);
    if (random.one_in(2)) made.parent = made.blocking ? random.below(2) : non_blocking_comm;
    if (made.parent != none && settings.ranks > 2 && random.one_in(2)) made.ranks.pop_back();
  }
  const auto comm = static_cast<int>(builder.program.communicators.size());
  builder.program.communicators.push_back(made);
  const int late =
      has_pending ? builder.add_message(0, made.ranks[0], made.ranks[1], builder.any_size()) : none;
  if (has_pending) script[made.ranks[1]].push_back({Action::call, 0, {{late, 0}}});
  on_all_ranks(script, Action::create, comm);
  if (has_pending) script[made.ranks[0]].push_back({Action::call, 0, {{late, 0}}});
  synchronize_all(script);
  on_all_ranks(script, Action::warm_up, comm);
  return comm;
}

/// The receiver calls nothing until the sender's communicator is gone.
void add_early_destroy(Builder& builder, Script& script, int comm) {
  const std::vector<int> ranks = builder.random.shuffled(builder.ranks_of(comm));
  Steps calls(builder.random.between(1, 4));
  for (Step& step : calls) {
    const size_t bytes = 1 + builder.random.below(16 * kib);
    step = {Action::call, 0, {{builder.add_message(comm, ranks[0], ranks[1], bytes), 0}}};
  }
  for (int rank = 0; rank < std::ssize(script); ++rank) {
    Steps& steps = script[rank];
    if (rank != ranks[0]) steps.push_back({Action::barrier});
    if (rank == ranks[0] || rank == ranks[1]) steps.insert(steps.end(), calls.begin(), calls.end());
    steps.insert(steps.end(), {{Action::synchronize, 0}, {Action::destroy, comm}});
    if (rank == ranks[0]) steps.push_back({Action::barrier});
  }
}

// Ending a communicator may wait for the whole device, so the streams are drained first.
void add_lifetime(Builder& builder, Script& script) {
  const Settings& settings = builder.settings;
  const int comm = add_creation(builder, script);
  append(script, mixed_script(builder, {{comm, 0}, numbers_below(stream_count)}));
  synchronize_all(script);
  on_all_ranks(script, Action::barrier);
  const int ending = builder.random.below(6);
  if (ending < 2 && settings.on_sockets && settings.has(Feature::early_destroy))
    return add_early_destroy(builder, script, comm);
  if (ending == 2) on_all_ranks(script, Action::finalize, comm);
  if (ending < 4) return on_all_ranks(script, Action::destroy, comm);
  on_all_ranks(script, ending == 4 ? Action::abort : Action::abort_waiting, comm);
}

Program on_shared_communicators(const Settings& settings, std::initializer_list<Action> actions) {
  Program program{.communicators = shared_communicators(settings.ranks)};
  Script& script = program.threads.emplace_back(settings.ranks);
  for (int comm = 0; comm < std::ssize(program.communicators); ++comm) {
    for (const Action action : actions) on_all_ranks(script, action, comm);
  }
  return program;
}

bool completes_all(const Program& program, const Rules& rules) {
  const auto fits = [&](const Script& script) { return completes(program, script, rules); };
  return std::ranges::all_of(program.graphs, fits) && std::ranges::all_of(program.threads, fits);
}

template <class Member>
bool has_parts_that_differ(const Program& program, Member member) {
  return std::ranges::any_of(program.operations, [&](const Operation& operation) {
    return operation.shape.count > 0 &&
           std::ranges::adjacent_find(operation.parts, std::not_equal_to{}, member) !=
               operation.parts.end();
  });
}

}  // namespace

Program opening(const Settings& settings) {
  return on_shared_communicators(settings, {Action::create, Action::warm_up});
}

Program closing(const Settings& settings) {
  return on_shared_communicators(settings, {Action::finalize, Action::destroy});
}

Program generate(u64 seed, const Settings& settings) {
  Builder builder(seed, settings);
  builder.program.communicators = shared_communicators(settings.ranks);
  Script& script = builder.program.threads.emplace_back(settings.ranks);
  const int kind = builder.random.below(36);
  if (kind < 3 && settings.has(Feature::lifetimes)) {
    add_lifetime(builder, script);
  } else if (kind == 3 && settings.has(Feature::huge_groups)) {
    script = huge_group(builder, builder.random.below(3));
  } else if (kind >= 4 && kind < 9 && settings.has(Feature::threads)) {
    add_second_thread(builder);
  } else if (kind >= 9 && kind < 15 && settings.on_device && settings.has(Feature::graphs)) {
    add_graphs(builder, script);
  } else {
    add_mixed(builder, script);
  }
  if (settings.repeats && kind > 3) builder.program.turns = builder.random.between(4, 5);
  return std::move(builder.program);
}

std::string demands_of(const Program& program, const Settings& settings) {
  const auto is_huge = [](const Step& step) { return step.calls.size() >= 100; };
  std::string demands;
  const auto note = [&](bool demanded, Feature feature) {
    if (demanded) demands += concat(' ', feature_names.at(static_cast<size_t>(feature)));
  };
  const auto fails_if = [&](const auto& tighten) {
    Rules rules = settings.rules();
    tighten(rules);
    return completes_all(program, settings.rules()) && !completes_all(program, rules);
  };
  note(has_parts_that_differ(program, &Part::type), Feature::mixed_types);
  note(has_parts_that_differ(program, &Part::as_messages), Feature::mixed_forms);
  note(fails_if([](Rules& rules) { rules.capacity.bytes = 0; }), Feature::eager_sends);
  note(fails_if([](Rules& rules) { rules.capacity.broadcast_bytes = 0; }),
       Feature::eager_broadcasts);
  if (fails_if([](Rules& rules) { rules.capacity.messages.fill(8); })) demands += " more-than-8";
  note(fails_if([](Rules& rules) { rules.fuses_groups = true; }), Feature::wide_groups);
  note(std::ranges::any_of(program.threads.front().front(), is_huge), Feature::huge_groups);
  note(!program.graphs.empty(), Feature::graphs);
  note(program.threads.size() > 1, Feature::threads);
  note(program.communicators.size() > shared_communicators(settings.ranks).size(),
       Feature::lifetimes);
  return demands;
}

}  // namespace venturi::differential
