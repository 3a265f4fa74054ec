// A generated NCCL program. Every rank makes the whole of it from the seed, and runs its own steps.
//
// A *rank* is one of the job. An *operation* is a message or a collective, in which each of its
// ranks has a *part*. A rank's *call* puts its part on a stream.
#pragma once

#include <string>

#include "tools/support/call.hpp"

namespace venturi::differential {

using support::Pattern;

inline constexpr int none = -1;
inline constexpr int stream_count = 4;

struct Communicator {
  std::vector<int> ranks;  ///< In its own order.
  bool blocking = true;
  int parent = none;  ///< What it is split from.
};

/// What an input looks like. Each suits another scheme of the codec.
enum class Style : u8 { tensor, sparse, sorted, decimal, constant, words, random, whole };

/// What becomes of an input in the next turn. A history takes one that collides for the same.
enum class Change : u8 { anew, none, slight, collision };

/// An input is `period_bytes` of these, repeated.
struct Content {
  ElementType type{};
  Style style{};
  u64 seed = 0;
  size_t period_bytes = 0;
  Change change{};
};

/// A place in the rank's arena.
struct Region {
  size_t offset = 0;
  size_t bytes = 0;
};

struct Part {
  int rank = 0;
  int comm_rank = 0;
  ElementType type{};        ///< As this rank names it.
  bool as_messages = false;  ///< It calls ncclSend and ncclRecv.
  Content content;
  Region input;
  Region output;
  /// If not empty, the call's stream copies the input from `origin` just before the call, and the
  /// output to `snapshot` just after it. That shows work which is out of its stream's order.
  Region origin;
  Region snapshot;
  Region factor;      ///< If not empty, where NCCL reads the scalar of a PreMulSum.
  int source = none;  ///< The earlier operation whose output is this input.
};

struct Operation {
  int comm = 0;
  support::Call shape;  ///< Over the parts. If it reduces nothing, it counts bytes.
  std::vector<Part> parts;
  /// NCCL plans a group's collectives together, so all ranks must group the same ones. This is the
  /// first of that *bundle*, whose operations are consecutive.
  int bundle = none;

  [[nodiscard]] bool is_point_to_point() const {
    using enum Pattern;
    const Pattern pattern = shape.pattern;
    return pattern == send || pattern == alltoall || pattern == gather || pattern == scatter;
  }

  /// The index in `parts`, or `none`.
  [[nodiscard]] int part_of(int rank) const {
    for (int index = 0; index < shape.ranks; ++index) {
      if (parts[index].rank == rank) return index;
    }
    return none;
  }
};

struct Call {
  int operation = 0;
  int stream = 0;
  bool nested = false;  ///< In an inner group, which it shares with such neighbours.
};

enum class Action : u8 {
  call,         ///< The one of `calls`.
  group,        ///< Of `calls`.
  synchronize,  ///< Stream `target`.
  pause,        ///< For `target` milliseconds.
  keep_busy,    ///< Stream `target`, with a short kernel.
  launch,       ///< Graph `target`.
  barrier,      ///< Of all ranks, outside NCCL.
  create,       ///< Communicator `target`, as in all that follow.
  warm_up,      ///< Makes its connections, at each of which NCCL blocks the caller.
  finalize,
  destroy,
  abort,
  abort_waiting  ///< While each rank has a receive that never gets its send.
};

struct Step {
  Action action{};
  int target = 0;
  std::vector<Call> calls;
};

using Steps = std::vector<Step>;

/// The steps of one thread, by rank.
using Script = std::vector<Steps>;

struct Program {
  u64 seed = 0;
  std::vector<Communicator> communicators;  ///< Those that outlive it come first.
  std::vector<Operation> operations;
  std::vector<Script> graphs;   ///< Graph g is captured from stream g, all side by side.
  std::vector<Script> threads;  ///< They share no communicator and no stream.
  int turns = 1;                ///< How often the threads run, each time with new inputs.
  size_t arena_bytes = 0;
};

/// The index of `value` in `values`, or `none`.
int position_of(const std::vector<int>& values, int value);

std::string describe(const Program& program, int operation, int rank);
std::string describe(const Program& program, const Step& step, int rank);
std::string describe(const Program& program);

}  // namespace venturi::differential
