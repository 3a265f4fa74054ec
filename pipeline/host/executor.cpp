#include "pipeline/host/executor.hpp"

#include <algorithm>

#include "base/device.hpp"
#include "base/error.hpp"

namespace venturi {
namespace {

/// The first ring that a stage puts in lends the slot for all of them.
const Port* first_ring(std::span<const Port> ports) {
  const auto found = std::ranges::find_if(ports, &Port::is_ring);
  return found == ports.end() ? nullptr : &*found;
}

bool uses_peer(const Stage& stage, int peer) {
  const auto matches = [&](const Port& port) { return port.is_ring() && port.ring.peer == peer; };
  return std::ranges::any_of(stage.sources, matches) || std::ranges::any_of(stage.sinks, matches);
}

}  // namespace

HostExecutor::HostExecutor(const Geometry& geometry, MemorySpace space, const Options& options,
                           std::vector<codec::Allowed> allowed, std::unique_ptr<Link> link)
    : geometry_(geometry),
      codec_(options.codec),
      allowed_(std::move(allowed)),
      link_(std::move(link)),
      rings_(geometry, space, *link_),
      worker_(make_worker(space, geometry.chunk_bytes)),
      handshake_(geometry.rank, geometry.ranks),
      deadline_(options.timeout_seconds) {}

// The link goes first, so that it is done with the slots before they are freed.
HostExecutor::~HostExecutor() { link_.reset(); }

void HostExecutor::begin(Batch batch) {
  operations_ = std::move(batch.operations);
  busy_streams_ = std::move(batch.streams);
  lanes_.clear();
  for (auto& [id, stages] : batch.plan.lanes) lanes_.emplace_back().stages = std::move(stages);
  wire_bytes_ += handshake_.begin(operations_, *link_) * sizeof(Signature);
  deadline_.restart();
}

Progress HostExecutor::poll() {
  progressed_ = std::erase_if(busy_streams_, stream_idle) > 0;
  link_->poll(*this);
  if (busy_streams_.empty()) {
    for (Lane& lane : lanes_) {
      admit_stages(lane);
      const bool started = start_step(lane);
      retire_steps(lane);
      if (started) link_->poll(*this);  // A step on the CPU takes long.
    }
    if (handshake_.finished() && std::ranges::all_of(lanes_, &Lane::done) && !rings_.is_sending() &&
        link_->flushed()) {
      return Progress::done;
    }
  }
  if (progressed_) {
    deadline_.restart();
    return Progress::some;
  }
  throw_if_stuck();
  return Progress::none;
}

void HostExecutor::abort() noexcept {
  if (!link_->abort()) rings_.abandon_memory();
  worker_->drain();
}

void HostExecutor::on_signature(int peer, const Signature& signature) {
  handshake_.on_signature(peer, signature);
  progressed_ = true;
}

void HostExecutor::on_sent(RingId ring) {
  rings_.on_sent(ring);
  progressed_ = true;
}

void HostExecutor::on_received(RingId ring, size_t bytes) {
  rings_.on_received(ring, bytes);
  progressed_ = true;
}

void HostExecutor::on_peer_left(int peer, bool orderly) { departed_[peer] = orderly; }

void HostExecutor::admit_stages(Lane& lane) {
  for (; lane.admitted < lane.stages.size(); ++lane.admitted) {
    Stage& stage = lane.stages[lane.admitted];
    const Handshake::Verdict verdict = handshake_.verdict(stage.operation);
    if (verdict == Handshake::Verdict::pending) break;
    if (verdict == Handshake::Verdict::refused) stage.bytes = 0;
    for (const Port& source : stage.sources) {
      if (source.is_ring()) rings_.expect(source.ring, stage.steps(geometry_.chunk_bytes));
    }
  }
  while (lane.current < lane.admitted && lane.offset == lane.stages[lane.current].bytes) {
    ++lane.current;
    lane.offset = 0;
  }
}

bool HostExecutor::rings_ready(const Stage& stage) const {
  const Port* sink = first_ring(stage.sinks);
  return (sink == nullptr || rings_.has_room(sink->ring)) &&
         std::ranges::all_of(stage.sources, [&](const Port& source) {
           return !source.is_ring() || rings_.has_frame(source.ring);
         });
}

Placement HostExecutor::placement_of(const Stage& stage) const {
  const Operation& operation = operations_[stage.operation];
  Placement placement;
  const auto place = [&](std::span<const Port> ports, bool& on_host) {
    for (const Port& port : ports) {
      if (port.is_ring()) continue;
      const bool input = port.kind == Port::Kind::input;
      on_host = (input ? operation.input_location : operation.output_location).device == no_device;
      placement.any_on_device = placement.any_on_device || !on_host;
    }
  };
  place(stage.sources, placement.operand_on_host);
  place(stage.sinks, placement.output_on_host);
  return placement;
}

bool HostExecutor::start_step(Lane& lane) {
  if (lane.current == lane.admitted) return false;
  const Stage& stage = lane.stages[lane.current];
  if (!rings_ready(stage)) return false;
  const Placement placement = placement_of(stage);
  if (!worker_->can_start(placement)) return false;

  const Operation& operation = operations_[stage.operation];
  codec::Work work{.bytes = std::min<u64>(geometry_.chunk_bytes, stage.bytes - lane.offset),
                   .type = operation.signature.type,
                   .codec = codec_,
                   .op = operation.signature.op,
                   .divisor = stage.divisor};
  operands_.clear();
  for (const Port& source : stage.sources) {
    operands_.push_back(source.is_ring()
                            ? rings_.take(source.ring)
                            : codec::Operand{operation.address_of(source) + lane.offset});
  }
  for (const Port& sink : stage.sinks) {
    if (sink.is_ring()) {
      work.allowed.restrict_to(allowed_[static_cast<size_t>(sink.ring.peer)]);
    } else {
      work.output = operation.address_of(sink) + lane.offset;
    }
  }
  const Port* sink = first_ring(stage.sinks);
  HostRings::OutSlot* slot = sink != nullptr ? &rings_.claim(sink->ring) : nullptr;
  if (slot != nullptr) work.frame = slot->data;

  lane.running.push_back({&stage, work.bytes, slot, worker_->start({work, operands_}, placement)});
  lane.offset += work.bytes;
  progressed_ = true;
  return true;
}

void HostExecutor::retire_steps(Lane& lane) {
  for (; !lane.running.empty() && worker_->poll(lane.running.front().ticket);
       lane.running.pop_front()) {
    const RunningStep& step = lane.running.front();
    for (const Port& source : step.stage->sources) {
      if (source.is_ring()) rings_.release(source.ring);
    }
    if (step.slot != nullptr) {
      const size_t copies = rings_.publish(*step.slot, step.ticket.frame_bytes, step.stage->sinks);
      raw_bytes_ += copies * step.bytes;
      wire_bytes_ += copies * step.ticket.frame_bytes;
    }
    progressed_ = true;
  }
}

std::string HostExecutor::describe_wait_for(int peer) const {
  if (const auto operation = handshake_.awaited_from(peer)) {
    return concat("rank ", peer, " to join the ", describe(operations_[*operation].signature));
  }
  for (const Lane& lane : lanes_) {
    for (size_t index = lane.current; index < lane.stages.size(); ++index) {
      const Stage& stage = lane.stages[index];
      if (!uses_peer(stage, peer)) continue;
      return concat("rank ", peer, " in the ", describe(operations_[stage.operation].signature),
                    ", after ", index == lane.current ? lane.offset : 0, " of their ", stage.bytes,
                    " bytes");
    }
  }
  return rings_.is_sending_to(peer) ? concat("rank ", peer, " to take the last frames") : "";
}

void HostExecutor::throw_if_stuck() const {
  // What a peer sent just before its process ended may still be on its way.
  constexpr double grace_seconds = 2;
  for (const auto& [peer, orderly] : departed_) {
    const bool hopeless =
        handshake_.awaited_from(peer) || (!orderly && deadline_.elapsed_seconds() > grace_seconds);
    if (const std::string wait = hopeless ? describe_wait_for(peer) : ""; !wait.empty()) {
      throw Error(Status::remote_error, "rank ", geometry_.rank, " waited for ", wait, ", but it ",
                  orderly ? "destroyed its communicator" : "failed or exited");
    }
  }
  if (!deadline_.expired()) return;
  std::string wait = busy_streams_.empty() ? "" : "the earlier work on its stream";
  for (int peer = 0; peer < geometry_.ranks && wait.empty(); ++peer) {
    if (peer != geometry_.rank) wait = describe_wait_for(peer);
  }
  throw Error(Status::remote_error, "rank ", geometry_.rank, " timed out after ",
              deadline_.limit_seconds(), " s (VENTURI_TIMEOUT) waiting for ",
              wait.empty() ? "its GPU" : wait);
}

}  // namespace venturi
