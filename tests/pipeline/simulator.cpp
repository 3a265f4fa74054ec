#include "tests/pipeline/simulator.hpp"

#include <algorithm>
#include <list>
#include <random>
#include <stdexcept>
#include <unordered_map>

#include "base/error.hpp"

namespace venturi::test {
namespace {

using Value = Simulation::Value;

struct Lane {
  int rank;
  const Batch* batch;
  bool is_collective;
  StepCursor<Stage> next;
};

struct RankState {
  size_t next_batch = 0;
  size_t lanes_left = 0;
  u32 finished_tasks = 0;
};

struct Frame {
  Value value;
  Signature signature;
};

class Simulator {
 public:
  Simulator(const Programs& programs, const SimulatorSettings& settings, Simulation& result)
      : programs_(programs), settings_(settings), result_(result), ranks_(programs.size()) {
    result.written.resize(programs.size());
  }

  void run() {
    std::mt19937_64 random(settings_.seed);
    for (bool moved = true; moved;) {
      moved = start_batches();
      std::ranges::shuffle(lanes_, random);
      for (Lane& lane : lanes_) {
        for (u64 burst = 1 + random() % 4; burst > 0 && step(lane); --burst) moved = true;
      }
      std::erase_if(lanes_, [](const Lane& lane) { return lane.next.done(); });
    }
    if (!lanes_.empty()) throw std::logic_error(concat("deadlock on rank ", lanes_.front().rank));
    for (const auto& [ends, frames] : rings_) {
      if (!frames.empty()) throw std::logic_error("a frame was never taken");
    }
  }

 private:
  bool start_batches() {
    bool started = false;
    for (size_t rank = 0; rank < programs_.size(); ++rank) {
      RankState& state = ranks_[rank];
      if (state.lanes_left > 0 || state.next_batch == programs_[rank].size()) continue;
      const Batch& batch = programs_[rank][state.next_batch];
      state = {state.next_batch + 1, batch.plan.lanes().size()};
      check_ring_owners(batch.plan);
      check_feed_owners(rank, batch.plan);
      for (const auto& [id, stages] : batch.plan.lanes()) {
        lanes_.push_back({static_cast<int>(rank),
                          &batch,
                          id.is_collective(),
                          {stages.data(), stages.data() + stages.size()}});
      }
      started = true;
    }
    return started;
  }

  void check_feed_owners(size_t rank, const Plan& plan) {
    for (const auto& [id, stages] : plan.lanes()) {
      for (const Stage& stage : stages) {
        if (!stage.feed || stage.bytes == 0 || programs_.size() > most_ranks_with_history) continue;
        if (feed_owners_.try_emplace({rank, stage.feed->number()}, id).first->second != id)
          throw std::logic_error("two lanes share a feed");
      }
    }
  }

  void check_ring_owners(const Plan& plan) const {
    std::map<std::tuple<RingId, bool, u32>, LaneId> owners;
    for (const auto& [id, stages] : plan.lanes()) {
      for (const Stage& stage : stages) {
        const u32 fence = settings_.heeds_fences ? stage.fence : 0;
        for (const bool taking : {true, false}) {
          for (const Port& port : taking ? stage.sources : stage.sinks) {
            if (port.is_ring() &&
                owners.try_emplace({port.ring, taking, fence}, id).first->second != id) {
              throw std::logic_error("two lanes share the end of a ring");
            }
          }
        }
      }
    }
  }

  /// Both ends of a loop name it alike.
  std::list<Frame>& ring(int from, int to, Channel channel) {
    if (from >= std::ssize(programs_)) std::swap(from, to);
    return rings_[static_cast<u64>(from) << 32 | static_cast<u64>(to) << 8 |
                  static_cast<u64>(channel)];
  }

  static const Operation& operation_of(const Lane& lane) {
    return lane.batch->operations[lane.next.stage().operation];
  }

  Value take(const Lane& lane, const Port& port) {
    const u64 bytes = lane.next.bytes(settings_.chunk_bytes);
    if (port.is_ring()) {
      std::list<Frame>& frames = ring(port.ring.peer, lane.rank, port.ring.channel);
      const Frame frame = frames.front();
      frames.pop_front();
      if (frame.value.bytes != bytes ||
          !operation_of(lane).signature.agrees_with(frame.signature)) {
        throw std::logic_error("a ring's ends disagree about a frame");
      }
      return frame.value;
    }
    const u8* start = operation_of(lane).address_of(port) + lane.next.offset();
    const Simulation::Memory& memory = result_.written[static_cast<size_t>(lane.rank)];
    if (auto before_end = memory.lower_bound(start + bytes);
        bytes > 0 && before_end != memory.begin()) {
      const auto& [place, written] = *--before_end;
      if (place + written.bytes > start) {
        throw std::logic_error(concat("rank ", lane.rank, " overwrote input that it still needed"));
      }
    }
    return {std::make_shared<std::string>(std::to_string(lane.rank)),
            port.offset + lane.next.offset(), bytes};
  }

  /// Digests have no origin, but the bases that went into them, and data keeps those that its
  /// encoder saw. Whoever decodes must be among them, at the same place in the base.
  Value take_with_base(const Lane& lane) {
    const Stage& stage = lane.next.stage();
    const u64 place = stage.base_offset + lane.next.offset();
    const bool digests = stage.base_use == codec::BaseUse::digests;
    Value value = digests ? Value{.bytes = lane.next.bytes(settings_.chunk_bytes)}
                          : take(lane, stage.sources.front());
    if (!digests && stage.sources.front().is_ring()) {
      if (!value.bases.contains({lane.rank, place}))
        throw std::logic_error(concat("rank ", lane.rank, " was not asked about its base"));
      return value;
    }
    value.bases = {{lane.rank, place}};
    for (const Port& list : std::span(stage.sources).subspan(digests ? 0 : 1)) {
      Value other = take(lane, list);
      if (other.origin || other.bases.begin()->second != place)
        throw std::logic_error("unrelated digests were compared");
      value.bases.merge(other.bases);
    }
    return value;
  }

  Value take_all(const Lane& lane) {
    const std::vector<Port>& sources = lane.next.stage().sources;
    if (lane.next.stage().base_use != codec::BaseUse::none) return take_with_base(lane);
    Value total = take(lane, sources.front());
    if (sources.size() == 1) return total;
    std::string origin = '(' + *total.origin;
    for (size_t i = 1; i < sources.size(); ++i) {
      const Value operand = take(lane, sources[i]);
      if (operand.offset != total.offset) throw std::logic_error("unrelated chunks were reduced");
      origin += ' ' + *operand.origin;
      total.encodings = std::max(total.encodings, operand.encodings);
    }
    total.origin = std::make_shared<std::string>(origin + ')');
    return total;
  }

  bool step(Lane& lane) {
    if (lane.next.done()) return false;
    RankState& rank = ranks_[static_cast<size_t>(lane.rank)];
    const Stage& stage = lane.next.stage();
    const auto empty = [&](const Port& p) {
      return p.is_ring() && ring(p.ring.peer, lane.rank, p.ring.channel).empty();
    };
    const auto full = [&](const Port& p) {
      return p.is_ring() && ring(lane.rank, p.ring.peer, p.ring.channel).size() == settings_.slots;
    };
    if (rank.finished_tasks < stage.fence || std::ranges::any_of(stage.sources, empty) ||
        std::ranges::any_of(stage.sinks, full)) {
      return false;
    }
    if (std::max(stage.sources.size(), stage.sinks.size() + 1) > most_operands + 1)
      throw std::logic_error("a step has too many ports");
    const Value value = take_all(lane);
    for (const Port& sink : stage.sinks) {
      if (sink.is_ring()) {
        std::list<Frame>& frames = ring(lane.rank, sink.ring.peer, sink.ring.channel);
        frames.push_back({value, operation_of(lane).signature});
        if (!stage.forwards()) ++frames.back().value.encodings;
        const int to = sink.ring.peer < std::ssize(programs_) ? sink.ring.peer : lane.rank;
        result_.link_bytes[{lane.rank, to}] += value.origin ? value.bytes : 0;
      } else if (value.bytes > 0) {
        const u8* start = operation_of(lane).address_of(sink) + lane.next.offset();
        result_.written[static_cast<size_t>(lane.rank)][start] = value;
      }
    }
    if (lane.next.advance(settings_.chunk_bytes) && lane.is_collective) ++rank.finished_tasks;
    if (lane.next.done()) --rank.lanes_left;
    return true;
  }

  const Programs& programs_;
  SimulatorSettings settings_;
  Simulation& result_;
  std::vector<RankState> ranks_;
  std::vector<Lane> lanes_;
  std::unordered_map<u64, std::list<Frame>> rings_;
  std::map<std::pair<size_t, u32>, LaneId> feed_owners_;
};

}  // namespace

Simulation simulate(const Programs& programs, const SimulatorSettings& settings) {
  Simulation result;
  try {
    Simulator(programs, settings, result).run();
  } catch (const std::logic_error& fault) {
    result.fault = fault.what();
  }
  return result;
}

}  // namespace venturi::test
