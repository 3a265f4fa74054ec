#include "pipeline/engine/program.hpp"

#include <algorithm>

#include "pipeline/engine/history/history.hpp"

namespace venturi::engine {
namespace {

template <class T>
void append(std::vector<u64>& words, const std::vector<T>& records) {
  static_assert(sizeof(T) % sizeof(u64) == 0);
  if (records.empty()) return;
  const size_t start = words.size();
  words.resize(start + records.size() * sizeof(T) / sizeof(u64));
  std::memcpy(&words[start], records.data(), records.size() * sizeof(T));
}

template <class T>
u32 count_of(const std::vector<T>& records) {
  return static_cast<u32>(records.size());
}

}  // namespace

ProgramBuilder::ProgramBuilder(const Member& member, const Batch& batch) : member_(member) {
  for (const auto& [id, stages] : batch.plan.lanes()) {
    const u32 first_stage = count_of(stages_);
    u64 bytes = 0;
    for (const Stage& stage : stages) {
      add_stage(stage, batch);
      bytes += stage.bytes;
    }
    lanes_.push_back({bytes, first_stage, count_of(stages_), id.is_collective()});
  }
}

void ProgramBuilder::add_stage(const Stage& stage, const Batch& batch) {
  const Operation& operation = batch.operations[stage.operation];
  const u32 first_port = count_of(ports_);
  // An empty stage only carries its signature, and its buffers may be null.
  const auto add_ports = [&](const std::vector<Port>& ports) {
    const u32 before = count_of(ports_);
    for (const Port& port : ports) {
      if (port.is_ring()) {
        ports_.push_back({nullptr, port.ring});
      } else if (stage.bytes > 0) {
        ports_.push_back({operation.address_of(port), {}});
      }
    }
    return static_cast<u16>(count_of(ports_) - before);
  };
  const u16 sources = add_ports(stage.sources);
  const u16 sinks = add_ports(stage.sinks);
  const bool has_base = stage.base_use != codec::BaseUse::none && operation.base.data != nullptr;
  const u8* const base = has_base ? operation.base.data + stage.base_offset : nullptr;
  const bool has_feed = batch.has_history && stage.feed && stage.bytes >= least_remembered_bytes;
  stages_.push_back(FlatStage{operation.signature, operation.late_factor, stage.bytes,
                              stage.scaling, stage.operation, stage.fence, first_port, sources,
                              sinks, stage.forwards(), stage.base_use, has_feed,
                              stage.feed.value_or(FeedId{}), base});
  tiles_ += codec::tile_count(stage.bytes);
  reduces_ = reduces_ || stage.reduces();
}

bool ProgramBuilder::has_feeds() const {
  return std::ranges::any_of(stages_, &FlatStage::has_feed);
}

std::vector<u64> ProgramBuilder::build() const {
  std::vector<u64> words;
  append(words, std::vector<Program>{{member_, count_of(lanes_), count_of(stages_)}});
  append(words, lanes_);
  append(words, stages_);
  append(words, ports_);
  return words;
}

}  // namespace venturi::engine
