#include "tests/differential/nccl_patterns.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace venturi::differential {
namespace {

using enum Pattern;

class Patterns {
 public:
  Patterns(Builder& builder, const Scope& scope)
      : script(builder.settings.ranks), builder_(builder), random_(builder.random), scope_(scope) {}

  void add_any() {
    const int comm = random_.one_of(scope_.comms);
    const int stream = random_.one_of(scope_.streams);
    const int kind = random_.below(20);
    if (kind < 4) return call_all({any_collective(comm)}, stream);
    if (kind < 6) return add_bundle(comm, stream);
    if (kind < 9) return add_blocks(comm, stream);
    if (kind < 11) return call_all(ring(comm), stream);
    if (kind < 12) return add_messages(comm, stream);
    if (kind < 14) return add_relay(comm);
    if (kind < 15) return add_sends_first(comm, stream);
    if (kind < 16) return add_broadcasts_first(comm, stream);
    add_with_two_communicators(kind);
  }

  /// Each rank calls its parts of these, in a group if they are several.
  void call_all(const std::vector<int>& operations, int stream) {
    for (int rank = 0; rank < std::ssize(script); ++rank) {
      std::vector<Call> calls;
      for (const int operation : operations) {
        if (builder_.program.operations[operation].part_of(rank) != none)
          calls.push_back({operation, stream, random_.one_in(4)});
      }
      if (!calls.empty()) call(rank, calls);
    }
  }

  Script script;

 private:
  void call(int rank, const std::vector<Call>& calls) {
    const bool grouped = calls.size() > 1 || random_.one_in(6);
    script[rank].push_back({grouped ? Action::group : Action::call, 0, calls});
  }

  std::vector<int> shuffled_ranks(int comm) { return random_.shuffled(builder_.ranks_of(comm)); }

  int message(int comm, int from, int to) {
    return builder_.add_message(comm, from, to, builder_.any_size());
  }

  int any_collective(int comm) {
    const Pattern pattern =
        random_.one_of({allreduce, allreduce, allgather, reducescatter, broadcast, reduce});
    return builder_.add_collective(comm, pattern, builder_.any_size());
  }

  std::vector<int> ring(int comm) {
    const std::vector<int> ranks = shuffled_ranks(comm);
    std::vector<int> messages(ranks.size());
    for (size_t from = 0; from < ranks.size(); ++from)
      messages[from] = message(comm, ranks[from], ranks[(from + 1) % ranks.size()]);
    return messages;
  }

  void add_bundle(int comm, int stream) {
    std::vector<int> operations(random_.between(2, 4));
    for (int& operation : operations) operation = any_collective(comm);
    builder_.bundle_from(operations.front());
    if (random_.one_in(2)) std::ranges::copy(ring(comm), std::back_inserter(operations));
    call_all(operations, stream);
  }

  void add_blocks(int comm, int stream) {
    const Pattern pattern = random_.one_of({alltoall, gather, scatter});
    call_all({builder_.add_collective(comm, pattern, builder_.any_size())}, stream);
  }

  void add_messages(int comm, int stream) {
    for (int left = random_.between(1, 5); left > 0; --left) {
      const std::vector<int> ranks = shuffled_ranks(comm);
      call_all({message(comm, ranks[0], ranks[1])}, stream);
    }
  }

  /// A rank passes on what it got, and only the communicator orders the two calls.
  void add_relay(int comm) {
    const std::vector<int> ranks = shuffled_ranks(comm);
    const size_t bytes = builder_.any_size();
    const auto hop = [&](int from, int to) {
      const int operation = random_.one_in(2)
                                ? builder_.add_message(comm, from, to, bytes)
                                : builder_.add_collective(comm, broadcast, bytes, from);
      call_all({operation}, random_.one_of(scope_.streams));
      return operation;
    };
    const int first = hop(ranks[0], ranks[1]);
    builder_.chain(first, hop(ranks[1], ranks[2 % ranks.size()]), ranks[1]);
  }

  /// The sizes of as many messages as are buffered, or of fewer.
  std::vector<size_t> burst(Pattern pattern) {
    const auto longest = random_.one_of<size_t>(
        {8, kib, kib, 16 * kib, 16 * kib, 64 * kib, 128 * kib, 128 * kib, mib, 4 * mib});
    const size_t room = builder_.settings.rules().capacity.room_for(pattern, longest);
    std::vector<size_t> sizes(random_.one_in(2) ? room : random_.below(room + 1), longest);
    if (random_.one_in(3)) {
      for (size_t& bytes : sizes) bytes >>= random_.below(4);
    }
    return sizes;
  }

  /// Two ranks each send all their messages before they receive any.
  void add_sends_first(int comm, int stream) {
    const std::vector<int> ranks = shuffled_ranks(comm);
    std::vector<std::pair<int, int>> receives;
    for (const size_t bytes : burst(send)) {
      for (const int side : {0, 1}) {
        const int sent = builder_.add_message(comm, ranks[side], ranks[1 - side], bytes, true);
        call(ranks[side], {{sent, stream}});
        receives.emplace_back(ranks[1 - side], sent);
      }
    }
    for (const auto& [rank, sent] : receives) call(rank, {{sent, stream}});
  }

  /// A peer joins the root's broadcasts only after a message that the root sends after them.
  void add_broadcasts_first(int comm, int stream) {
    const std::vector<int> ranks = shuffled_ranks(comm);
    const int last = message(comm, ranks[0], ranks[1]);
    call(ranks[1], {{last, stream}});
    for (const size_t bytes : burst(broadcast))
      call_all({builder_.add_collective(comm, broadcast, bytes, ranks[0], true)}, stream);
    call(ranks[0], {{last, stream}});
  }

  void add_with_two_communicators(int kind) {
    const std::vector<int> comms = random_.shuffled(scope_.comms);
    const std::vector<int> streams = random_.shuffled(scope_.streams);
    const std::vector<Communicator>& known = builder_.program.communicators;
    const int a = comms.front();
    const std::vector<int> ranks = shuffled_ranks(a);
    const auto b = std::find_if(comms.begin() + 1, comms.end(), [&](int comm) {
      return position_of(known[comm].ranks, ranks[0]) != none &&
             position_of(known[comm].ranks, ranks[1]) != none;
    });
    if (b == comms.end() || streams.size() < 2) return add_messages(a, streams[0]);
    const bool may_share_group =
        builder_.settings.has(Feature::wide_groups) && known[a].blocking == known[*b].blocking;
    const Pair pair{ranks[0], ranks[1], a, *b, streams[0], streams[1]};
    if (!builder_.settings.on_device || kind == 16)
      return add_side_by_side(pair, may_share_group && builder_.settings.has(Feature::replies));
    if (may_share_group && kind > 17 && builder_.settings.has(Feature::replies))
      return add_reply_between(pair);
    add_pending_receive(pair);
  }

  /// Two ranks, two communicators that have both, and a stream for each communicator.
  struct Pair {
    int first, second;
    int a, b;
    int stream_a, stream_b;
  };

  void add_side_by_side(const Pair& pair, bool in_one_group) {
    const int there = message(pair.a, pair.first, pair.second);
    const int back = message(pair.b, pair.second, pair.first);
    const std::vector<Call> calls = {{there, pair.stream_a}, {back, pair.stream_b}};
    if (in_one_group) call(pair.first, {calls[1], calls[0]});
    for (const Call& one : calls) {
      if (!in_one_group) call(pair.first, {one});
      call(pair.second, {one});
    }
  }

  /// The first rank's reply on a must not wait for the receive on b that was grouped with a's.
  void add_reply_between(const Pair& pair) {
    const int request = message(pair.a, pair.second, pair.first);
    const int reply = message(pair.a, pair.first, pair.second);
    const int last = message(pair.b, pair.second, pair.first);
    call(pair.first, {{request, pair.stream_a}, {last, pair.stream_b}});
    call(pair.first, {{reply, pair.stream_a}});
    for (const int operation : {request, reply, last})
      call(pair.second, {{operation, pair.stream_a}});
  }

  void add_pending_receive(const Pair& pair) {
    const int late = message(pair.b, pair.second, pair.first);
    call(pair.first, {{late, pair.stream_b}});
    call_all({any_collective(pair.a)}, pair.stream_a);
    call_all(ring(pair.a), pair.stream_a);
    call(pair.second, {{late, pair.stream_a}});
  }

  Builder& builder_;
  Random& random_;
  const Scope& scope_;
};

}  // namespace

Script mixed_script(Builder& builder, const Scope& scope) {
  Patterns patterns(builder, scope);
  for (int left = builder.random.between(2, 5); left > 0; --left) patterns.add_any();
  if (!completes(builder.program, patterns.script, builder.settings.rules())) {
    throw Error(Status::internal_error, "the model refuses a pattern of seed ",
                builder.program.seed);
  }
  perturb(builder, scope, patterns.script);
  return patterns.script;
}

Script huge_group(Builder& builder, int comm) {
  Random& random = builder.random;
  const std::vector<int>& ranks = builder.ranks_of(comm);
  std::vector<int> operations;
  if (random.one_in(2)) {
    operations.resize(random.one_of({100, 300, 2100}));
    // A drop-in takes only the long ones.
    const int long_share = operations.size() == 100 ? 2 : 40;
    for (int& operation : operations) {
      const size_t bytes = random.one_in(long_share) ? 128 * kib : 8 + random.below(512);
      operation = builder.add_collective(comm, allreduce, bytes, none, true);
    }
    builder.bundle_from(operations.front());
  } else {
    operations.resize(ranks.size() * random.one_of({100, 500, 2000, 11000}));
    for (size_t index = 0; index < operations.size(); ++index) {
      operations[index] =
          builder.add_message(comm, ranks[index % ranks.size()], ranks[(index + 1) % ranks.size()],
                              8 * (1 + random.below(16)), true);
    }
  }
  const Scope scope{{comm}, {0}};
  Patterns patterns(builder, scope);
  patterns.call_all(operations, 0);
  return patterns.script;
}

}  // namespace venturi::differential
