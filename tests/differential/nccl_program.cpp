#include "tests/differential/nccl_program.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace venturi::differential {
namespace {

constexpr std::array style_names = {"tensor",   "sparse", "sorted", "decimal",
                                    "constant", "words",  "random", "whole"};

constexpr std::array change_names = {"", " that stays", " that drifts", " that collides"};

constexpr std::array action_names = {"",
                                     "group",
                                     "synchronize stream",
                                     "pause for milliseconds:",
                                     "run a kernel on stream",
                                     "launch graph",
                                     "barrier",
                                     "create comm",
                                     "warm up comm",
                                     "finalize comm",
                                     "destroy comm",
                                     "abort comm",
                                     "receive in vain, then abort comm"};

std::string name_of_call(const Operation& operation, int index) {
  const support::Call& shape = operation.shape;
  if (shape.pattern == Pattern::send)
    return concat(index == 0 ? "send to " : "receive from ", operation.parts[1 - index].rank);
  std::string name(name_of(shape.pattern));
  if (shape.reduces()) name += concat(' ', name_of(shape.op));
  if (shape.pattern >= Pattern::broadcast)
    name += concat(" with root ", operation.parts[shape.root].rank);
  return name + (operation.parts[index].as_messages ? " as messages" : "");
}

std::string describe(const Program& program, const Script& script, const std::string& title) {
  std::string text;
  for (int rank = 0; rank < std::ssize(script); ++rank) {
    text += concat("rank ", rank, ", ", title, '\n');
    for (size_t index = 0; index < script[rank].size(); ++index)
      text += concat("  ", index, ": ", describe(program, script[rank][index], rank), '\n');
  }
  return text;
}

}  // namespace

int position_of(const std::vector<int>& values, int value) {
  const auto found = std::ranges::find(values, value);
  return found == values.end() ? none : static_cast<int>(found - values.begin());
}

std::string describe(const Program& program, int number, int rank) {
  const Operation& operation = program.operations[number];
  const int index = operation.part_of(rank);
  const Part& part = operation.parts[index];
  const size_t bytes = operation.shape.count * element_bytes(operation.shape.type);
  std::string text = concat('#', number, ' ', name_of_call(operation, index), ", ",
                            bytes / element_bytes(part.type), ' ', name_of(part.type));
  if (part.source != none) {
    text += concat(", the output of #", part.source);
  } else if (part.input.bytes > 0) {
    text += concat(", ", style_names.at(static_cast<size_t>(part.content.style)), ' ',
                   name_of(part.content.type),
                   change_names.at(static_cast<size_t>(part.content.change)));
  }
  const bool in_place = part.input.offset < part.output.offset + part.output.bytes &&
                        part.output.offset < part.input.offset + part.input.bytes;
  if (in_place) text += ", in place";
  if (part.origin.bytes + part.snapshot.bytes > 0) text += ", between copies";
  if (part.factor.bytes > 0) text += ", late factor";
  return concat(text, ", comm ", operation.comm);
}

std::string describe(const Program& program, const Step& step, int rank) {
  constexpr size_t most_shown = 16;
  const bool is_group = step.action == Action::group;
  std::string text = action_names.at(static_cast<size_t>(step.action));
  if (is_group) text += concat(" of ", step.calls.size());
  if (step.action > Action::group && step.action != Action::barrier)
    text += concat(' ', step.target);
  for (const Call& call : std::span(step.calls).first(std::min(most_shown, step.calls.size()))) {
    text += concat(is_group ? "\n       " : "", describe(program, call.operation, rank),
                   ", stream ", call.stream, is_group && call.nested ? ", nested" : "");
  }
  return step.calls.size() > most_shown ? text + "\n       ..." : text;
}

std::string describe(const Program& program) {
  std::string text = concat("seed ", program.seed, ", turns ", program.turns, ", arena of ",
                            program.arena_bytes, " bytes\n");
  for (size_t index = 0; index < program.communicators.size(); ++index) {
    const Communicator& comm = program.communicators[index];
    text += concat("comm ", index, ": ranks");
    for (const int rank : comm.ranks) text += concat(' ', rank);
    if (comm.parent != none) text += concat(", split from comm ", comm.parent);
    text += comm.blocking ? "\n" : ", non-blocking\n";
  }
  for (size_t index = 0; index < program.graphs.size(); ++index)
    text += describe(program, program.graphs[index], concat("graph ", index));
  for (size_t index = 0; index < program.threads.size(); ++index)
    text += describe(program, program.threads[index], concat("thread ", index));
  return text;
}

}  // namespace venturi::differential
