#include "pipeline/engine/polled/executor.hpp"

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
                           std::vector<Route> routes, std::unique_ptr<Link> link,
                           Timeline& timeline)
    : geometry_(geometry),
      codec_(options.codec),
      routes_(std::move(routes)),
      link_(std::move(link)),
      rings_(geometry, space, *link_, timeline),
      worker_(make_worker(space, geometry.chunk_bytes, timeline)),
      handshake_(geometry.rank, geometry.ranks),
      deadline_(options.timeout_seconds) {}

// The link goes first, so that it is done with the slots before they are freed.
HostExecutor::~HostExecutor() { link_.reset(); }

void HostExecutor::begin(Batch batch) {
  rings_.begin_call();
  operations_ = std::move(batch.operations);
  busy_streams_ = std::move(batch.streams);
  lanes_.clear();
  for (const auto& [id, stages] : batch.plan.lanes())
    lanes_.push_back({stages, id.is_collective()});
  for (Lane& lane : lanes_) {
    lane.next = {lane.stages.data(), lane.stages.data() + lane.stages.size()};
  }
  finished_tasks_ = 0;
  announced_ = false;
  // A factor in memory may be the result of the streams' earlier work.
  if (std::ranges::none_of(operations_, &Operation::late_factor)) announce();
  deadline_.restart();
}

void HostExecutor::announce() {
  for (Operation& operation : operations_) {
    Signature& signature = operation.signature;
    if (operation.late_factor != nullptr) {
      worker_->fetch(&signature.factor, operation.late_factor, element_bytes(signature.type));
    }
    for (int peer = 0; peer < geometry_.ranks; ++peer) {
      if (peer == geometry_.rank || !operation.involves(peer)) continue;
      traffic_.add(routes_[static_cast<size_t>(peer)], {0, sizeof(Signature)});
    }
  }
  handshake_.begin(operations_, *link_);
  announced_ = true;
}

Progress HostExecutor::poll() {
  progressed_ = std::erase_if(busy_streams_, stream_idle) > 0;
  poll_link();
  if (busy_streams_.empty()) {
    if (!announced_) announce();
    for (Lane& lane : lanes_) {
      if (advance(lane)) poll_link();  // A step on the CPU takes long.
    }
    if (handshake_.finished() && std::ranges::all_of(lanes_, &Lane::done) && !rings_.is_sending() &&
        link_->flushed()) {
      rings_.end_call();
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

void HostExecutor::poll_link() {
  try {
    link_->poll(*this);
  } catch (const Error& error) {
    throw Error(error.status(), error.what(), "; rank ", geometry_.rank, " was waiting for ",
                describe_wait());
  }
}

bool HostExecutor::advance(Lane& lane) {
  try {
    admit_stages(lane);
    const bool started = start_step(lane);
    retire_steps(lane);
    return started;
  } catch (const codec::FrameError& error) {
    // The CPU finds a fault as it starts a step, and the GPU when the oldest is done.
    const Stage& stage = lane.running.empty() ? lane.next.stage() : *lane.running.front().stage;
    const std::string from =
        stage.sources.size() == 1 ? concat(" from rank ", stage.sources.front().ring.peer) : "";
    throw Error(Status::remote_error, "rank ", geometry_.rank, " cannot decode a frame", from,
                " of the ", describe(operations_[stage.operation].signature), ": ",
                codec::describe(error.fault()));
  }
}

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
}

bool HostExecutor::reach_step(Lane& lane) {
  while (lane.current() < lane.admitted && finished_tasks_ >= lane.next.stage().fence) {
    if (lane.next.stage().bytes > 0) return true;
    if (lane.next.advance(geometry_.chunk_bytes) && lane.is_collective) ++finished_tasks_;
    progressed_ = true;
  }
  return false;
}

bool HostExecutor::rings_ready(const Stage& stage) const {
  const Port* sink = first_ring(stage.sinks);
  return (sink == nullptr || stage.forwards() || rings_.has_room(sink->ring)) &&
         std::ranges::all_of(stage.sources, [&](const Port& source) {
           return !source.is_ring() || rings_.has_frame(source.ring);
         });
}

Placement HostExecutor::placement_of(const Stage& stage) const {
  const Operation& operation = operations_[stage.operation];
  const bool input_on_device = operation.input.location.device != no_device;
  const bool output_on_device = operation.output.location.device != no_device;
  const bool reads = !std::ranges::all_of(stage.sources, &Port::is_ring);
  const bool writes = !std::ranges::all_of(stage.sinks, &Port::is_ring);
  // A step from rings to rings runs where the operation's input is.
  return {.operand_on_host = reads && !input_on_device,
          .output_on_host = writes && !output_on_device,
          .any_on_device = ((reads || !writes) && input_on_device) || (writes && output_on_device)};
}

codec::Job HostExecutor::make_job(const Lane& lane, RunningStep& step) {
  const Stage& stage = *step.stage;
  const Operation& operation = operations_[stage.operation];
  codec::Work work{.bytes = step.bytes,
                   .type = operation.signature.type,
                   .codec = codec_,
                   .op = operation.signature.op,
                   .verifies = geometry_.verifies,
                   .scaling = stage.scaling};
  operands_.clear();
  factors_.clear();
  for (const Port& source : stage.sources) {
    if (work.has_factor(operands_.size())) {
      const int owner = source.is_ring() ? source.ring.peer : geometry_.rank;
      factors_.push_back(handshake_.factor(stage.operation, owner));
    }
    if (source.is_ring()) {
      const HostRings::Slot* slot = step.slots.emplace_back(&rings_.take(source.ring));
      operands_.push_back({slot->data, slot->frame_bytes});
    } else {
      operands_.push_back({operation.address_of(source) + lane.next.offset()});
    }
  }
  for (const Port& sink : stage.sinks) {
    if (sink.is_ring()) {
      work.allowed.restrict_to(routes_[static_cast<size_t>(sink.ring.peer)].allowed);
    } else {
      work.output = operation.address_of(sink) + lane.next.offset();
    }
  }
  if (const Port* sink = first_ring(stage.sinks); sink != nullptr && !stage.forwards()) {
    work.frame = step.slots.emplace_back(&rings_.claim(sink->ring))->data;
  }
  return {work, operands_, factors_};
}

bool HostExecutor::start_step(Lane& lane) {
  if (!reach_step(lane)) return false;
  const Stage& stage = lane.next.stage();
  if (!rings_ready(stage)) return false;
  const Placement placement = placement_of(stage);
  if (!worker_->can_start(placement)) return false;
  RunningStep step{&stage, lane.next.bytes(geometry_.chunk_bytes)};
  step.ticket = worker_->start(make_job(lane, step), placement);
  step.ends_task = lane.next.advance(geometry_.chunk_bytes);
  lane.running.push_back(std::move(step));
  progressed_ = true;
  return true;
}

void HostExecutor::retire_steps(Lane& lane) {
  for (; !lane.running.empty() && worker_->poll(lane.running.front().ticket);
       lane.running.pop_front()) {
    const RunningStep& step = lane.running.front();
    if (step.ticket.frame_bytes != 0) step.slots.back()->frame_bytes = step.ticket.frame_bytes;
    for (const Port& sink : step.stage->sinks) {
      if (!sink.is_ring()) continue;
      HostRings::Slot& slot = *step.slots.back();
      rings_.put(slot, sink.ring);
      if (sink.ring.peer == geometry_.rank) continue;
      traffic_.add(routes_[static_cast<size_t>(sink.ring.peer)], {step.bytes, slot.frame_bytes});
    }
    for (HostRings::Slot* slot : step.slots) rings_.release(*slot);
    if (step.ends_task && lane.is_collective) ++finished_tasks_;
    progressed_ = true;
  }
}

std::string HostExecutor::describe_wait_for(int peer) const {
  if (const auto operation = handshake_.awaited_from(peer)) {
    return concat("rank ", peer, " to join the ", describe(operations_[*operation].signature));
  }
  for (const Lane& lane : lanes_) {
    for (size_t index = lane.current(); index < lane.stages.size(); ++index) {
      const Stage& stage = lane.stages[index];
      if (!uses_peer(stage, peer)) continue;
      const bool begun = stage.operation == lane.next.stage().operation;
      return concat("rank ", peer, " in the ", describe(operations_[stage.operation].signature),
                    ", after ", begun ? lane.next.offset() : 0, " of their ", stage.bytes,
                    " bytes");
    }
  }
  if (!rings_.is_sending_to(peer)) return {};
  return concat("rank ", peer, " to take the last frames of the ",
                describe(operations_.back().signature));
}

// Many ranks may be waiting for one, so the likeliest cause comes first.
std::string HostExecutor::describe_wait() const {
  if (!busy_streams_.empty()) return "the earlier work on its stream";
  const auto lacks_frame_of = [&](int peer) {
    return std::ranges::any_of(lanes_, [&](const Lane& lane) {
      return !lane.next.done() &&
             std::ranges::any_of(lane.next.stage().sources, [&](const Port& source) {
               return source.is_ring() && source.ring.peer == peer &&
                      !rings_.has_frame(source.ring);
             });
    });
  };
  const std::array<std::function<bool(int)>, 5> suspicions = {
      [&](int peer) { return departed_.contains(peer); },
      [&](int peer) { return handshake_.awaited_from(peer).has_value(); },
      [&](int peer) { return rings_.is_sending_to(peer); }, lacks_frame_of,
      [](int) { return true; }};
  for (const auto& suspects : suspicions) {
    for (int peer = 0; peer < geometry_.ranks; ++peer) {
      if (peer == geometry_.rank || !suspects(peer)) continue;
      if (std::string wait = describe_wait_for(peer); !wait.empty()) return wait;
    }
  }
  return "its own GPU or link";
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
  throw Error(Status::remote_error, "rank ", geometry_.rank, " timed out after ",
              deadline_.limit_seconds(), " s (VENTURI_TIMEOUT) waiting for ", describe_wait());
}

}  // namespace venturi
