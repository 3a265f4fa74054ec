#include "tests/pipeline/simulator.hpp"

#include <algorithm>
#include <deque>
#include <random>
#include <stdexcept>

#include "base/error.hpp"

namespace venturi::test {
namespace {

using Value = Simulation::Value;

struct Lane {
  int rank;
  const std::vector<Stage>* stages;
  size_t current = 0;
  u64 offset = 0;
};

class Simulator {
 public:
  Simulator(const std::vector<std::vector<Plan>>& programs, const SimulatorSettings& settings,
            Simulation& result)
      : programs_(programs),
        settings_(settings),
        result_(result),
        next_plan_(programs.size()),
        lanes_left_(programs.size()) {
    result.outputs.resize(programs.size());
  }

  void run() {
    std::mt19937_64 random(settings_.seed);
    for (bool moved = true; moved;) {
      moved = start_plans();
      std::ranges::shuffle(lanes_, random);
      for (Lane& lane : lanes_) {
        for (u64 burst = 1 + random() % 4; burst > 0 && step(lane); --burst) moved = true;
      }
      std::erase_if(lanes_, [](const Lane& lane) { return lane.current == lane.stages->size(); });
    }
    if (!lanes_.empty()) throw std::logic_error(concat("deadlock on rank ", lanes_.front().rank));
    for (const auto& [ends, frames] : rings_) {
      if (!frames.empty()) throw std::logic_error("a frame was never taken");
    }
  }

 private:
  using RingEnds = std::tuple<int, int, Channel>;

  bool start_plans() {
    bool started = false;
    for (size_t rank = 0; rank < programs_.size(); ++rank) {
      if (lanes_left_[rank] > 0 || next_plan_[rank] == programs_[rank].size()) continue;
      const Plan& plan = programs_[rank][next_plan_[rank]++];
      check_ring_owners(plan);
      for (const auto& [id, stages] : plan.lanes)
        lanes_.push_back({static_cast<int>(rank), &stages});
      lanes_left_[rank] = plan.lanes.size();
      started = true;
    }
    return started;
  }

  static void check_ring_owners(const Plan& plan) {
    std::map<std::pair<RingId, bool>, LaneId> owners;
    for (const auto& [id, stages] : plan.lanes) {
      for (const Stage& stage : stages) {
        for (const bool taking : {true, false}) {
          for (const Port& port : taking ? stage.sources : stage.sinks) {
            if (port.is_ring() && owners.try_emplace({port.ring, taking}, id).first->second != id) {
              throw std::logic_error("two lanes share the end of a ring");
            }
          }
        }
      }
    }
  }

  std::deque<Value>& ring_from(const Lane& lane, const Port& port) {
    return rings_[{port.ring.peer, lane.rank, port.ring.channel}];
  }

  std::deque<Value>& ring_to(const Lane& lane, const Port& port) {
    return rings_[{lane.rank, port.ring.peer, port.ring.channel}];
  }

  Simulation::Memory& memory_of(const Lane& lane) {
    return result_.outputs[static_cast<size_t>(lane.rank)];
  }

  Value take(const Lane& lane, const Stage& stage, const Port& port, u64 bytes) {
    if (port.is_ring()) {
      Value value = std::move(ring_from(lane, port).front());
      ring_from(lane, port).pop_front();
      if (value.bytes != bytes)
        throw std::logic_error("a ring's ends disagree about a chunk's size");
      return value;
    }
    const u64 offset = port.offset + lane.offset;
    const Simulation::Memory& memory = memory_of(lane);
    if (port.kind == Port::Kind::output) return memory.at({stage.operation, offset});
    auto before_end = memory.lower_bound({stage.operation, offset + bytes});
    if (settings_.in_place && before_end != memory.begin()) {
      const auto& [place, written] = *--before_end;
      if (place.first == stage.operation && place.second + written.bytes > offset) {
        throw std::logic_error(concat("rank ", lane.rank, " overwrote input that it still needed"));
      }
    }
    return {{lane.rank}, offset, bytes};
  }

  bool step(Lane& lane) {
    if (lane.current == lane.stages->size()) return false;
    const Stage& stage = (*lane.stages)[lane.current];
    const auto empty = [&](const Port& p) { return p.is_ring() && ring_from(lane, p).empty(); };
    const auto full = [&](const Port& p) {
      return p.is_ring() && ring_to(lane, p).size() == settings_.slots;
    };
    if (std::ranges::any_of(stage.sources, empty) || std::ranges::any_of(stage.sinks, full)) {
      return false;
    }
    const u64 bytes = std::min(settings_.chunk_bytes, stage.bytes - lane.offset);
    Value total = take(lane, stage, stage.sources.front(), bytes);
    for (size_t i = 1; i < stage.sources.size(); ++i) {
      const Value operand = take(lane, stage, stage.sources[i], bytes);
      if (operand.offset != total.offset) throw std::logic_error("unrelated chunks were reduced");
      total.ranks.insert(total.ranks.end(), operand.ranks.begin(), operand.ranks.end());
      total.encodings = std::max(total.encodings, operand.encodings);
    }
    for (const Port& sink : stage.sinks) {
      if (sink.is_ring()) {
        ++ring_to(lane, sink).emplace_back(total).encodings;
        result_.link_bytes[{lane.rank, sink.ring.peer}] += bytes;
      } else {
        memory_of(lane)[{stage.operation, sink.offset + lane.offset}] = total;
      }
    }
    lane.offset += bytes;
    if (lane.offset == stage.bytes) {
      lane.offset = 0;
      if (++lane.current == lane.stages->size()) --lanes_left_[static_cast<size_t>(lane.rank)];
    }
    return true;
  }

  const std::vector<std::vector<Plan>>& programs_;
  SimulatorSettings settings_;
  Simulation& result_;
  std::vector<size_t> next_plan_;
  std::vector<size_t> lanes_left_;
  std::vector<Lane> lanes_;
  std::map<RingEnds, std::deque<Value>> rings_;
};

}  // namespace

Simulation simulate(const std::vector<std::vector<Plan>>& programs,
                    const SimulatorSettings& settings) {
  Simulation result;
  try {
    Simulator(programs, settings, result).run();
  } catch (const std::logic_error& fault) {
    result.fault = fault.what();
  }
  return result;
}

}  // namespace venturi::test
