#include <algorithm>

#include "tests/differential/nccl_patterns.hpp"

namespace venturi::differential {
namespace {

using Place = Steps::iterator;

void merge_with_next(Steps& steps, Place step) {
  const auto next = step + 1;
  if (next == steps.end() || step->calls.empty() || next->calls.empty()) return;
  step->action = Action::group;
  step->calls.insert(step->calls.end(), next->calls.begin(), next->calls.end());
  steps.erase(next);
}

void split(Random& random, Steps& steps, Place step) {
  if (step->calls.size() < 2) return;
  const auto cut = step->calls.begin() + 1 + random.below(std::ssize(step->calls) - 1);
  Step rest{Action::group, 0, {cut, step->calls.end()}};
  step->calls.erase(cut, step->calls.end());
  if (rest.calls.size() == 1) rest.action = Action::call;
  steps.insert(step + 1, rest);
}

void move_by_a_few(Random& random, Steps& steps, Place step) {
  const auto end = step + std::min<std::ptrdiff_t>(random.between(2, 4), steps.end() - step);
  std::rotate(step, random.one_in(2) ? step + 1 : end - 1, end);
}

void change_a_call(Random& random, const Scope& scope, std::vector<Call>& calls) {
  if (calls.empty()) return;
  Call& call = calls[random.below(calls.size())];
  if (random.one_in(4)) {
    std::swap(call, calls.front());
  } else {
    call.stream = random.one_of(scope.streams);
  }
}

Step any_interruption(Random& random, const Scope& scope) {
  const Action action = scope.captured
                            ? Action::group
                            : random.one_of({Action::synchronize, Action::synchronize,
                                             Action::keep_busy, Action::pause, Action::group});
  return {action,
          action == Action::pause ? random.one_of({1, 3, 20}) : random.one_of(scope.streams)};
}

void change(Random& random, const Scope& scope, Steps& steps) {
  const auto step = steps.begin() + random.below(std::ssize(steps));
  const int kind = random.below(12);
  if (kind < 3) return merge_with_next(steps, step);
  if (kind < 4) return split(random, steps, step);
  if (kind < 7) return move_by_a_few(random, steps, step);
  if (kind < 11) return change_a_call(random, scope, step->calls);
  steps.insert(step, any_interruption(random, scope));
}

bool has_wide_group(const Program& program, const Steps& steps) {
  const auto comm_of = [&](const Call& call) { return program.operations[call.operation].comm; };
  return std::ranges::any_of(steps, [&](const Step& step) {
    return std::ranges::adjacent_find(step.calls, std::not_equal_to{}, comm_of) != step.calls.end();
  });
}

}  // namespace

void perturb(Builder& builder, const Scope& scope, Script& script) {
  Random& random = builder.random;
  const Settings& settings = builder.settings;
  for (int left = settings.ranks * random.one_of({0, 4, 12, 24}); left > 0; --left) {
    Steps& steps = script[random.below(script.size())];
    if (steps.empty()) continue;
    Steps before = steps;
    change(random, scope, steps);
    const bool allowed =
        settings.has(Feature::wide_groups) || !has_wide_group(builder.program, steps);
    if (!allowed || !completes(builder.program, script, settings.rules()))
      steps = std::move(before);
  }
}

}  // namespace venturi::differential
