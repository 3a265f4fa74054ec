// Allreduce, reduce-scatter and all-gather cut the message into a *piece* for each rank, its owner.
// A piece is *collected* on the scatter channel, *spread* on the gather channel, or both:
//
//   inputs -> the delegate of each innermost island -> that of the island around it -> ... -> owner
//
// and back the same way. So a piece leaves or enters an island once for each of its two ways. A
// rank that is the delegate on two levels reaches itself through a loop, so that each level has
// lanes of its own and waits for no later one. In place, a chunk's result comes back only after the
// chunk has left, so nothing is lost.
//
// Broadcast and reduce are chains. All-to-all, gather and scatter send each block straight, or
// where only neighbours have rings, forward it along the way on which its receiver's piece is
// collected.
//
// With a base, its digests go the data's way backwards first, and are merged wherever ways meet.
#include "comm/calls/plans.hpp"

#include <algorithm>
#include <utility>

namespace venturi {
namespace {

using codec::BaseUse;
using Role = LaneId::Role;
using Range = BufferRange;

/// Makes the stages of one operation.
class Planner {
 public:
  Planner(int rank, const Topology& topology, const Operation& operation)
      : rank_(rank),
        ranks_(topology.ranks()),
        topology_(topology),
        islands_(topology.islands_around(rank)),
        operation_(operation),
        signature_(operation.signature),
        whole_{0, signature_.bytes()},
        has_base_(signature_.has_base && whole_.bytes > 0 && ranks_ > 1) {}

  Plan::Lanes plan(PlanSettings settings) && {
    using enum OperationKind;
    if (settings.greets && has_root(signature_.kind)) greet_neighbours();
    switch (signature_.kind) {
      case send: send_to(operation_.peer); break;
      case recv: receive_from(operation_.peer); break;
      case copy: copy_within(whole_, 0); break;
      case allreduce:
      case allgather:
      case reducescatter: pass_pieces(); break;
      case broadcast: broadcast_along(topology_.chain_from(signature_.root)); break;
      case reduce: reduce_along(topology_.chain_to(signature_.root)); break;
      case alltoall:
      case gather:
      case scatter: settings.joins_all_pairs ? exchange_blocks() : forward_blocks(); break;
      case swap:
        put_message(whole_.bytes, operation_.peer, Channel::gather);
        take_message(signature_.expected * element_bytes(signature_.type), operation_.peer,
                     Channel::gather);
        break;
    }
    return std::move(lanes_);
  }

 private:
  /// Drops a stage of no bytes, and a write of what is there already.
  void add(LaneId lane, Stage stage) {
    if (!stage.reduces() && stage.base_use != BaseUse::digests &&
        !stage.sources.front().is_ring()) {
      std::erase_if(stage.sinks, [&](const Port& sink) {
        return !sink.is_ring() &&
               operation_.address_of(sink) == operation_.address_of(stage.sources.front());
      });
    }
    if (stage.bytes > 0 && !stage.sinks.empty()) lanes_[lane].push_back(std::move(stage));
  }

  /// The lane of a role that serves all peers of a level.
  static LaneId lane(Role role, size_t level = 0) {
    return {role, {static_cast<int>(level), Channel::scatter}};
  }

  static Stage putting(Range range, RingId ring) {
    return {range.bytes, {Port::input(range.offset)}, {Port::of_ring(ring.peer, ring.channel)}};
  }

  static Stage taking(Range range, RingId ring) {
    return {range.bytes, {Port::of_ring(ring.peer, ring.channel)}, {Port::output(range.offset)}};
  }

  /// Against the base, if there is one. An encoder then also takes digests from the `lists`.
  [[nodiscard]] Stage coding(Stage stage, Range range, const std::vector<Port>& lists = {}) const {
    if (!has_base_) return stage;
    std::ranges::copy_if(lists, std::back_inserter(stage.sources), &Port::is_ring);
    stage.base_use = BaseUse::coding;
    stage.base_offset = range.offset;
    return stage;
  }

  /// Names the feed of a stage that takes `origin`'s data from a ring, or puts ours in one.
  [[nodiscard]] Stage fed(Stage stage, int origin) const {
    if (signature_.has_base || is_reduction(signature_.kind) || ranks_ == 1) return stage;
    using enum OperationKind;
    const OperationKind kind = signature_.kind;
    FeedId feed{static_cast<u8>(origin),
                kind == send || kind == recv ? FeedKind::messages
                : kind == allgather          ? FeedKind::pieces
                : kind == broadcast          ? FeedKind::broadcasts
                                             : FeedKind::blocks,
                !stage.sources.front().is_ring()};
    if (feed.is_outgoing && !feed.reaches_all())
      feed.rank = static_cast<u8>(stage.sinks.front().ring.peer);
    stage.feed = feed;
    return stage;
  }

  /// Sends on the digests that this rank's base shares with the `lists`.
  void put_digests(LaneId lane, Range range, const std::vector<Port>& lists, RingId to) {
    if (!has_base_) return;
    Stage stage = coding({range.bytes, {}, {Port::of_ring(to.peer, to.channel)}}, range, lists);
    stage.base_use = BaseUse::digests;
    add(lane, std::move(stage));
  }

  void put_digests(Range range, RingId to) { put_digests({Role::put, to}, range, {}, to); }

  void put(Range range, RingId ring) { add({Role::put, ring}, fed(putting(range, ring), rank_)); }
  void take(Range range, RingId ring, int origin) {
    add({Role::take, ring}, fed(coding(taking(range, ring), range), origin));
  }

  // Even an empty message is sent, so that its ends are compared.
  void put_message(u64 bytes, int peer, Channel channel) {
    lanes_[{Role::put, {peer, channel}}] = {fed(putting({0, bytes}, {peer, channel}), rank_)};
  }

  void take_message(u64 bytes, int peer, Channel channel) {
    lanes_[{Role::take, {peer, channel}}] = {fed(taking({0, bytes}, {peer, channel}), peer)};
  }

  // An empty message goes ahead of a delta, or a receive that sends no digests would never fail.
  void send_to(int peer) {
    const RingId ring{peer, Channel::direct};
    put_message(has_base_ ? 0 : whole_.bytes, peer, ring.channel);
    if (!has_base_) return;
    add({Role::put, ring},
        coding(putting(whole_, ring), whole_, {Port::of_ring(peer, Channel::reply)}));
  }

  void receive_from(int peer) {
    take_message(has_base_ ? 0 : whole_.bytes, peer, Channel::direct);
    if (has_base_) take(whole_, {peer, Channel::direct}, peer);
    put_digests(whole_, {peer, Channel::reply});
  }

  void copy_within(Range from, u64 to) {
    add({Role::copy, {rank_, Channel::direct}},
        {from.bytes, {Port::input(from.offset)}, {Port::output(to)}});
  }

  /// Ranks that each take themselves for the root would only send, and never learn of it. So an
  /// empty message goes round, and wherever ranks disagree, two neighbours do. Digests that take
  /// the same ring serve as well.
  void greet_neighbours() {
    if (ranks_ == 1 || whole_.bytes == 0) return;
    const int right = (rank_ + 1) % ranks_;
    const int left = (rank_ + ranks_ - 1) % ranks_;
    const std::vector<int> chain =
        has_base_ ? topology_.chain_from(signature_.root) : std::vector<int>();
    const auto sends_digests = [&](int from, int to) {
      return !std::ranges::search(chain, std::array{to, from}).empty();
    };
    if (!sends_digests(rank_, right)) put_message(0, right, Channel::scatter);
    if (!sends_digests(left, rank_)) take_message(0, left, Channel::scatter);
  }

  /// For a stage whose first `inputs` sources are ranks' inputs, and whose others are partial
  /// results. The `last` stage is the one that has everyone's.
  void scale(Stage& stage, size_t inputs, bool last) const {
    if (signature_.op == ReduceOp::premul_sum) stage.scaling.operands = static_cast<u32>(inputs);
    if (signature_.op != ReduceOp::avg || ranks_ == 1) return;
    // Floats are divided before they are first rounded, so that only the mean has to fit. Integers
    // would lose a remainder each time.
    const size_t divided = is_float(signature_.type) ? inputs : last ? stage.sources.size() : 0;
    stage.scaling = {static_cast<u32>(divided), static_cast<u32>(ranks_)};
  }

  [[nodiscard]] Range block(int owner) const {
    return {whole_.bytes * static_cast<u64>(owner), whole_.bytes};
  }

  /// An allreduce's pieces keep their buffer's alignment, so a short message leaves some ranks
  /// without one. Their sizes give islands of few ranks as much to reduce as those of many.
  [[nodiscard]] Range piece(int owner) const {
    if (!operation_.pieces.empty()) return operation_.pieces[static_cast<size_t>(owner)];
    if (signature_.kind != OperationKind::allreduce) return block(owner);
    const auto start_of = [&](int rank) {
      constexpr u64 alignment = 128;
      return std::min(whole_.bytes,
                      round_up(topology_.share_before(rank, whole_.bytes), alignment));
    };
    const u64 offset = start_of(owner);
    return {offset, start_of(owner + 1) - offset};
  }

  [[nodiscard]] bool is_top(size_t level) const { return level + 1 == islands_.size(); }

  /// How many levels this rank is the delegate on.
  [[nodiscard]] size_t levels_for(int owner) const {
    size_t level = 0;
    while (level < islands_.size() && topology_.delegate(islands_[level], owner) == rank_) ++level;
    return level;
  }

  [[nodiscard]] Port loop_above(size_t level, Channel channel) const {
    return Port::of_ring(loop_peer(rank_, ranks_, level), channel);
  }

  /// The ring to or from the delegate on the next level.
  [[nodiscard]] Port above(size_t level, int owner, Channel channel) const {
    const int delegate = topology_.delegate(islands_[level + 1], owner);
    return delegate == rank_ ? loop_above(level, channel) : Port::of_ring(delegate, channel);
  }

  /// The rings of the members of this rank's island. Among ranks, `own` stands for this one.
  [[nodiscard]] std::vector<Port> below(size_t level, int owner, Channel channel, Port own) const {
    if (level > 0) own = loop_above(level - 1, channel);
    const std::vector<int> delegates = topology_.delegates_within(islands_[level], owner);
    std::vector<Port> ports;
    ports.reserve(delegates.size());
    for (const int peer : delegates)
      ports.push_back(peer == rank_ ? own : Port::of_ring(peer, channel));
    return ports;
  }

  void pass_pieces() {
    const bool collects = signature_.kind != OperationKind::allgather;
    const bool spreads = signature_.kind != OperationKind::reducescatter;
    for (int owner = 0; owner < ranks_; ++owner) {
      const Range range = piece(owner);
      if (range.bytes == 0) continue;
      const size_t levels = levels_for(owner);
      if (levels == 0) {
        const int delegate = topology_.delegate(islands_.front(), owner);
        if (collects) put(range, {delegate, Channel::scatter});
        if (spreads) take(range, {delegate, Channel::gather}, owner);
        put_digests(range, {delegate, Channel::scatter});
      }
      for (size_t level = 0; level < levels && !is_top(level); ++level) {
        if (collects) combine_for(level, owner, range);
        if (spreads) relay_from(level, owner, range);
      }
    }
    complete_own_piece(collects, spreads);
  }

  void combine_for(size_t level, int owner, Range range) {
    Stage stage{range.bytes,
                below(level, owner, Channel::scatter, Port::input(range.offset)),
                {above(level, owner, Channel::scatter)}};
    scale(stage, level == 0 ? stage.sources.size() : 0, false);
    add(lane(Role::combine, level), std::move(stage));
  }

  void relay_from(size_t level, int owner, Range range) {
    Stage stage = coding({range.bytes,
                          {above(level, owner, Channel::gather)},
                          below(level, owner, Channel::gather, Port::output(range.offset))},
                         range);
    add(lane(Role::relay, level), level == 0 ? fed(std::move(stage), owner) : std::move(stage));
    if (!has_base_) return;
    put_digests(lane(Role::combine, level), range, below(level, owner, Channel::scatter, {}),
                above(level, owner, Channel::scatter).ring);
  }

  void complete_own_piece(bool collects, bool spreads) {
    const Range range = piece(rank_);
    const size_t top = islands_.size() - 1;
    Stage stage{range.bytes, {Port::input(0)}, {Port::output(0)}};
    if (collects) {
      stage.sources = below(top, rank_, Channel::scatter, Port::input(range.offset));
      scale(stage, top == 0 ? stage.sources.size() : 0, true);
    }
    if (spreads) stage.sinks = below(top, rank_, Channel::gather, Port::output(range.offset));
    if (has_base_) stage = coding(std::move(stage), range, below(top, rank_, Channel::scatter, {}));
    add(lane(Role::complete), fed(std::move(stage), rank_));
  }

  /// The root's frames go down the chain.
  void broadcast_along(const std::vector<int>& chain) {
    const auto own = std::ranges::find(chain, rank_);
    Stage stage{whole_.bytes,
                {own == chain.begin() ? Port::input(0) : Port::of_ring(own[-1], Channel::gather)},
                {Port::output(0)}};
    std::vector<Port> lists;
    if (rank_ != chain.back()) {
      stage.sinks.push_back(Port::of_ring(own[1], Channel::gather));
      lists.push_back(Port::of_ring(own[1], Channel::scatter));
    }
    if (own != chain.begin())
      put_digests(lane(Role::combine), whole_, std::exchange(lists, {}),
                  {own[-1], Channel::scatter});
    add(lane(Role::relay), fed(coding(std::move(stage), whole_, lists), signature_.root));
  }

  /// The first rank sends its input as it is, so the second has two inputs, and the later ones one.
  void reduce_along(const std::vector<int>& chain) {
    const auto own = std::ranges::find(chain, rank_);
    const bool last = rank_ == chain.back();
    Stage stage{whole_.bytes,
                {Port::input(0)},
                {last ? Port::output(0) : Port::of_ring(own[1], Channel::gather)}};
    if (own != chain.begin()) stage.sources.push_back(Port::of_ring(own[-1], Channel::gather));
    if (own != chain.begin() || last) scale(stage, own - chain.begin() == 1 ? 2 : 1, last);
    add(lane(Role::relay), std::move(stage));
  }

  [[nodiscard]] bool goes(int from, int to) const {
    const OperationKind kind = signature_.kind;
    return kind == OperationKind::alltoall ||
           (kind == OperationKind::gather ? to : from) == signature_.root;
  }

  [[nodiscard]] Range block_for(int to) const {
    return block(signature_.kind == OperationKind::gather ? 0 : to);
  }

  [[nodiscard]] Range block_from(int from) const {
    return block(signature_.kind == OperationKind::scatter ? 0 : from);
  }

  void exchange_blocks() {
    for (int peer = 0; peer < ranks_; ++peer) {
      if (peer == rank_) continue;
      if (goes(rank_, peer)) put(block_for(peer), {peer, Channel::gather});
      if (goes(peer, rank_)) take(block_from(peer), {peer, Channel::gather}, peer);
    }
    if (goes(rank_, rank_)) copy_within(block_for(rank_), block_from(rank_).offset);
  }

  void forward_blocks() {
    for (int to = 0; to < ranks_; ++to) {
      const size_t levels = levels_for(to);
      if (levels == 0 && goes(rank_, to)) {
        const RingId ring{topology_.delegate(islands_.front(), to), Channel::gather};
        add({Role::put, ring}, putting(block_for(to), ring));
      }
      for (size_t level = 0; level < levels; ++level) forward_blocks_within(level, to);
    }
    if (goes(rank_, rank_)) copy_within(block_for(rank_), block_from(rank_).offset);
  }

  /// Those of this rank's island, of which it is the delegate.
  void forward_blocks_within(size_t level, int to) {
    for (const int from : topology_.ranks_in(islands_[level])) {
      const bool is_below =
          level == 0 ? from == rank_ : topology_.contains(islands_[level - 1], from);
      if (!goes(from, to) || (is_below && to == rank_)) continue;
      const Port source =
          !is_below
              ? Port::of_ring(topology_.delegate_around(from, islands_[level], to), Channel::gather)
          : level == 0 ? Port::input(block_for(to).offset)
                       : loop_above(level - 1, Channel::gather);
      const Port sink =
          to == rank_ ? Port::output(block_from(from).offset) : above(level, to, Channel::gather);
      add(lane(Role::relay, level), {whole_.bytes, {source}, {sink}});
    }
  }

  int rank_;
  int ranks_;
  const Topology& topology_;
  std::vector<size_t> islands_;  ///< Around this rank, by level.
  const Operation& operation_;
  const Signature& signature_;
  Range whole_;  ///< The count that the call gave, in bytes.
  bool has_base_;
  Plan::Lanes lanes_;
};

}  // namespace

Plan plan_group(int rank, const Topology& topology, std::span<const Operation> operations,
                PlanSettings settings) {
  Plan plan;
  for (const Operation& operation : operations) {
    plan.add_operation(Planner(rank, topology, operation).plan(settings));
  }
  return plan;
}

}  // namespace venturi
