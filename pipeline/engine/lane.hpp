// Drives one lane through the ring protocol of mailbox.hpp, on every link. A thread of the resident
// kernel runs this code, or else the calling thread does. It never waits: it starts the steps that
// can run, leaves them to an *engine*, and publishes what the engine has finished.
//
// An Engine has:
//   bool queues_steps                 whether submit() is quick, so that several may follow at once
//   Step* acquire(const FlatStage&)   a blank step, or null if there is none just now
//   void submit(Step&)
//   bool is_done(Step&)               with acquire
//   void recycle(Step&, const Release&)
//   u64 now_ns()
#pragma once

#include "pipeline/engine/history/history.hpp"
#include "pipeline/engine/program.hpp"
#include "pipeline/engine/step.hpp"

namespace venturi::engine {

class Lane {
 public:
  Lane() = default;

  /// `endpoint` is the program's, or a copy that stands in for it.
  VENTURI_SHARED Lane(const Program& program, u32 index, Endpoint& endpoint, u64 now_ns)
      : endpoint_(&endpoint),
        ports_(program.ports()),
        next_(program.stages() + program.lanes()[index].first_stage,
              program.stages() + program.lanes()[index].end_stage),
        bytes_(program.lanes()[index].bytes),
        last_watch_ns_(now_ns),
        depth_(program.lane_count == 1 ? most_running : most_running / 2),
        is_collective_(program.lanes()[index].is_collective),
        is_traced_(program.member.is_traced) {
    endpoint_->note_progress(now_ns);
  }

  [[nodiscard]] VENTURI_SHARED bool done() const { return next_.done() && started_ == retired_; }

  /// Returns whether anything happened.
  template <class Engine>
  VENTURI_SHARED bool advance(Engine& engine) {
    bool moved = retire(engine);
    if (endpoint_->has_failed()) next_.stop();
    if (next_.done() || !passes_fence()) return moved;
    while (start(engine)) {
      moved = true;
      if (!Engine::queues_steps || next_.done() || !passes_fence()) break;
    }
    const u64 now = engine.now_ns();
    if (moved) endpoint_->note_progress(now);
    if (!next_.done() && now - last_watch_ns_ > watch_interval_ns && passes_fence()) {
      last_watch_ns_ = now;
      watch(now);
    }
    return moved;
  }

  /// Publishes the steps that are done, up to the first that is not. They share a fence, which on a
  /// busy link can take longer than a step.
  template <class Engine>
  VENTURI_SHARED bool retire(Engine& engine) {
    u32 done = retired_;
    for (; done != started_ && engine.is_done(*running_[done % most_running].step); ++done) {
      const Running running = running_[done % most_running];
      if (running.step->fault != codec::Fault::none)
        fail_on_frame(running.step->fault, *running.stage);
      if (is_traced_ && running.step->work.bytes > 0) record(*running.step, engine.now_ns());
      if (!endpoint_->has_failed()) write_headers(*running.stage, *running.step);
    }
    if (done == retired_) return false;
    const bool sound = !endpoint_->has_failed();
    const Release release;
    for (; retired_ != done; ++retired_) {
      const Running running = running_[retired_ % most_running];
      if (sound) publish(*running.stage, release);
      engine.recycle(*running.step, release);
      const bool ends_task = (task_ends_ >> retired_ % most_running & 1) != 0;
      if (ends_task && is_collective_) add_release(endpoint_->finished_tasks, 1);
    }
    return true;
  }

  /// What its next step waits for, which may be nobody.
  [[nodiscard]] VENTURI_SHARED Failure wait() {
    if (next_.done() || !passes_fence()) return {.rank = endpoint_->geometry.rank};
    return failure({}, awaited_peer());
  }

 private:
  /// Looking for failures reads host memory, so it is done only this often.
  static constexpr u64 watch_interval_ns = 200'000;

  /// A backlog that a broken connection has left with a gap never reaches its ring.
  static constexpr u64 backlog_patience_ns = 5'000'000'000;

  /// A kernel takes steps in the order in which they start, so a lane that has company starts
  /// fewer.
  static constexpr u32 most_running = 2 * Geometry::usual_slots;

  struct Running {
    Step* step;
    const FlatStage* stage;
    u32 mirror;  ///< Its first tile.
  };

  static constexpr u32 no_mirror = ~0U;

  /// Until it does, the ends of the next step's rings may be another lane's. That lane watches for
  /// failures meanwhile.
  VENTURI_SHARED bool passes_fence() {
    const u32 fence = next_.stage().fence;
    if (fence == passed_fence_) return true;
    if (!has_reached<Scope::device>(endpoint_->finished_tasks, fence)) return false;
    passed_fence_ = fence;
    return true;
  }

  /// The first peer for which the next step has to wait.
  [[nodiscard]] VENTURI_SHARED int awaited_peer() const {
    const FlatStage& stage = next_.stage();
    const FlatPort* ports = ports_ + stage.first_port;
    for (u32 i = 0; i < u32{stage.sources} + stage.sinks; ++i) {
      if (ports[i].buffer != nullptr) continue;
      const bool taking = i < stage.sources;
      const Ring ring = endpoint_->ring(ports[i].ring, taking);
      // A counter that was seen far enough ahead need not cross the link again.
      if (ring.end().started != ring.end().limit) continue;
      ring.end().limit = taking ? load_acquire(ring.counters().published)
                                : load_acquire(ring.counters().released) + ring.geometry.slots;
      if (ring.end().started == ring.end().limit) return ports[i].ring.peer;
    }
    return nobody;
  }

  [[nodiscard]] VENTURI_SHARED Failure failure(Failure::Kind kind, int peer) const {
    const FlatStage& stage = next_.stage();
    return {.kind = kind,
            .rank = endpoint_->geometry.rank,
            .peer = peer,
            .done_bytes = next_.offset(),
            .stage_bytes = stage.bytes,
            .ours = stage.signature};
  }

  VENTURI_SHARED void fail_on_frame(codec::Fault fault, const FlatStage& stage) {
    // Of a reduction's sources, any may have sent it.
    const FlatPort& source = ports_[stage.first_port];
    const bool is_known = stage.sources == 1 && source.buffer == nullptr &&
                          source.ring.peer < endpoint_->geometry.ranks;
    const int peer = is_known ? source.ring.peer : nobody;
    endpoint_->fail({.kind = Failure::Kind::corrupt_frame,
                     .rank = endpoint_->geometry.rank,
                     .peer = peer,
                     .fault = fault,
                     .ours = stage.signature});
  }

  static VENTURI_SHARED u64 own_factor(const FlatStage& stage) {
    u64 factor = stage.signature.factor;
    if (stage.late_factor == nullptr) return factor;
    for (u32 i = 0; i < element_bytes(stage.signature.type); ++i) {
      factor |= u64{stage.late_factor[i]} << 8 * i;
    }
    return factor;
  }

  /// Makes the next frame of a ring an operand, and fails if it is of another operation than ours.
  VENTURI_SHARED void take(const FlatPort& port, Step& step, u32 operand) {
    const Ring ring = endpoint_->ring(port.ring, true);
    const u64 sequence = ring.end().started++;
    const SlotHeader header = ring.header(sequence);
    if (!next_.stage().signature.agrees_with(header.signature)) {
      Failure mismatch = failure(Failure::Kind::mismatch, port.ring.peer);
      mismatch.theirs = header.signature;
      endpoint_->fail(mismatch);
    }
    // A length beyond the slot is cut, and the decoder then finds the frame truncated.
    const u64 capacity = ring.geometry.slot_bytes_of(ring.channel) - Geometry::slot_header_bytes;
    step.operands[operand] = {ring.frame(sequence),
                              header.frame_bytes < capacity ? header.frame_bytes : capacity};
    step.factors[operand] = header.signature.factor;
    if (header.inverted_factor != ~header.signature.factor)
      fail_on_frame(codec::Fault::bad_header, next_.stage());
  }

  /// For the next step, which has a feed and whose frame is there if it takes one.
  VENTURI_SHARED HistoryNote consult_history(u64 stands_for) {
    const FlatStage& stage = next_.stage();
    const FlatPort& source = ports_[stage.first_port];
    if (source.buffer != nullptr) {
      return endpoint_->history->choose(*endpoint_, stage.feed, source.buffer + next_.offset(),
                                        next_.bytes(endpoint_->geometry.chunk_bytes), stands_for);
    }
    const Ring ring = endpoint_->ring(source.ring, true);
    const HistoryNote note = ring.header(ring.end().started).note;
    endpoint_->history->follow(*endpoint_, stage.feed, note);
    return note;
  }

  /// Steps run side by side, so one waits while another has its mirror.
  VENTURI_SHARED bool is_mirror_free() {
    const FlatStage& stage = next_.stage();
    if (!stage.has_feed || !endpoint_->keeps_history) return true;
    if (!has_note_) note_ = consult_history(next_.bytes(endpoint_->geometry.chunk_bytes));
    has_note_ = true;
    for (u32 i = retired_; i != started_ && note_.has_mirror(); ++i) {
      const Running& other = running_[i % most_running];
      if (other.mirror == note_.first_tile && other.stage->feed.number() == stage.feed.number())
        return false;
    }
    return true;
  }

  /// Where history is off. A sender does it while its step runs, so it costs no time.
  [[nodiscard]] VENTURI_SHARED bool surveys(bool is_outgoing) const {
    const FlatStage& stage = next_.stage();
    return stage.has_feed && !endpoint_->keeps_history && stage.feed.is_outgoing == is_outgoing &&
           next_.offset() % surveyed_bytes() == 0;
  }

  [[nodiscard]] VENTURI_SHARED u64 surveyed_bytes() const {
    return History::chunks_per_survey * endpoint_->geometry.chunk_bytes;
  }

  [[nodiscard]] VENTURI_SHARED HistoryNote note_of_last_frame(const FlatPort& source) const {
    const Ring ring = endpoint_->ring(source.ring, true);
    return ring.header(ring.end().started - 1).note;
  }

  /// Fills in the next step, which takes its slots.
  VENTURI_SHARED void prepare(Step& step) {
    const FlatStage& stage = next_.stage();
    codec::Work work{next_.bytes(endpoint_->geometry.chunk_bytes),
                     stage.signature.type,
                     endpoint_->codec,
                     stage.signature.op,
                     endpoint_->geometry.verifies,
                     {},
                     stage.scaling};
    work.base = stage.base == nullptr ? nullptr : stage.base + next_.offset();
    work.base_use = stage.base_use;
    const FlatPort* port = ports_ + stage.first_port;
    for (u32 i = 0; i < stage.sources; ++i, ++port) {
      if (port->buffer == nullptr) {
        take(*port, step, i);
      } else {
        step.operands[i] = {port->buffer + next_.offset()};
        step.factors[i] = own_factor(stage);
      }
    }
    u32 frames = 0;
    for (u32 i = 0; i < stage.sinks; ++i, ++port) {
      if (port->buffer != nullptr) {
        work.output = port->buffer + next_.offset();
      } else {
        const Ring ring = endpoint_->ring(port->ring, false);
        const Route& route = endpoint_->peer(port->ring.peer).route;
        work.allowed.restrict_to(route.allowed);
        if (bytes_ < route.least_coded_bytes) work.allowed.on_gpu = 0;
        step.frames[frames++] = ring.frame(ring.end().started++);
      }
    }
    step.note = note_;
    if (stage.forwards && work.output == nullptr)
      step.note = note_of_last_frame(ports_[stage.first_port]);
    if (stage.has_feed && !endpoint_->history->apply(stage.feed, note_, work))
      fail_on_frame(codec::Fault::bad_header, stage);
    if (endpoint_->geometry.leaves_raw(work.type, stage.bytes)) work.allowed = {0, 0};
    // A step that was acquired must be submitted, so after a failure it is emptied.
    if (endpoint_->has_failed()) work.bytes = 0;
    step.work = work;
    step.operand_count = stage.sources;
    step.frame_count = stage.forwards ? 0 : frames;
    step.forward_count = stage.forwards ? frames : 0;
    step.payload_alignment = endpoint_->payload_alignment;
    step.frame_bytes = stage.forwards ? step.operands[0].frame_bytes : 0;
    step.delta_bytes = 0;
    step.fault = codec::Fault::none;
  }

  template <class Engine>
  VENTURI_SHARED bool start(Engine& engine) {
    if (started_ - retired_ == depth_ || awaited_peer() != nobody || !is_mirror_free())
      return false;
    Step* step = engine.acquire(next_.stage());
    if (step == nullptr) return false;
    if (surveys(false)) note_ = consult_history(0);
    prepare(*step);
    engine.submit(*step);
    if (surveys(true)) step->note = consult_history(next_.bytes(surveyed_bytes()));
    const u32 place = started_++ % most_running;
    running_[place] = {step, &next_.stage(), note_.has_mirror() ? note_.first_tile : no_mirror};
    note_ = {};
    has_note_ = false;
    const bool ends_task = next_.advance(endpoint_->geometry.chunk_bytes);
    task_ends_ = static_cast<u8>((task_ends_ & ~(1U << place)) | u32{ends_task} << place);
    return true;
  }

  VENTURI_SHARED void record(const Step& step, u64 now) {
    const codec::JobKind kind =
        codec::kind_of(step.work, &step.operands[0], step.operand_count, step.frame_count > 0);
    endpoint_->record(StepRecord{step.begin_ns, now, static_cast<u32>(step.work.bytes), kind});
  }

  /// Completes the slots that a finished step has filled, and counts them.
  VENTURI_SHARED void write_headers(const FlatStage& stage, const Step& step) {
    const FlatPort* sinks = ports_ + stage.first_port + stage.sources;
    Signature signature = stage.signature;
    signature.factor = own_factor(stage);
    const HistoryNote note = stage.has_feed || stage.forwards ? step.note : HistoryNote{};
    const Geometry& geometry = endpoint_->geometry;
    const u64 raw_bytes = stage.base_use == codec::BaseUse::digests ? 0 : step.work.bytes;
    const u64 wire_bytes =
        step.frame_bytes + (geometry.has_frames_apart ? 0 : Geometry::slot_header_bytes);
    for (u32 i = 0; i < stage.sinks; ++i) {
      if (sinks[i].buffer != nullptr) continue;
      const Ring ring = endpoint_->ring(sinks[i].ring, false);
      ring.header(ring.end().headed++) = SlotHeader::of(signature, step.frame_bytes, note);
      if (geometry.is_loop(sinks[i].ring.peer)) continue;
      endpoint_->traffic.add(endpoint_->peer(sinks[i].ring.peer).route, signature,
                             Volume{raw_bytes, wire_bytes});
      if (stage.base_use == codec::BaseUse::coding || note.use == codec::BaseUse::updating)
        add_relaxed(endpoint_->traffic.delta_bytes, step.delta_bytes);
      if (note.use == codec::BaseUse::updating)
        endpoint_->traffic.history.coded.add({raw_bytes, wire_bytes});
    }
  }

  /// Hands those slots to their consumers, and the slots that the step read to their producers.
  VENTURI_SHARED void publish(const FlatStage& stage, const Release& release) {
    const FlatPort* ports = ports_ + stage.first_port;
    for (u32 i = u32{stage.sources} + stage.sinks; i-- > 0;) {
      if (ports[i].buffer != nullptr) continue;
      const bool taking = i < stage.sources;
      const Ring ring = endpoint_->ring(ports[i].ring, taking);
      release.store(taking ? ring.counters().released : ring.counters().published,
                    ++ring.end().finished);
    }
  }

  /// Whether frames from `peer` are at this rank, and yet to reach a ring of the next step.
  [[nodiscard]] VENTURI_SHARED bool has_backlog_from(int peer) const {
    const FlatStage& stage = next_.stage();
    for (u32 i = 0; i < stage.sources; ++i) {
      const FlatPort& port = ports_[stage.first_port + i];
      if (port.buffer != nullptr || port.ring.peer != peer) continue;
      if (load_acquire(endpoint_->ring(port.ring, true).counters().backlog_bytes) != 0) return true;
    }
    return false;
  }

  // The peer may have done its part just before it left, so the ring is looked at once more.
  VENTURI_SHARED void watch(u64 now) {
    const int peer = awaited_peer();
    endpoint_->watch(failure({}, peer), now, [&] {
      return (endpoint_->waited_ns(now) > backlog_patience_ns || !has_backlog_from(peer)) &&
             awaited_peer() == peer;
    });
  }

  Endpoint* endpoint_ = nullptr;
  const FlatPort* ports_ = nullptr;
  StepCursor<FlatStage> next_;
  u64 bytes_ = 0;
  u64 last_watch_ns_ = 0;
  u32 started_ = 0;
  u32 retired_ = 0;
  u32 passed_fence_ = 0;
  u8 depth_ = 0;
  u8 task_ends_ = 0;  ///< A bit for each place of `running_`.
  bool is_collective_ = false;
  bool is_traced_ = false;
  bool has_note_ = false;
  HistoryNote note_;  ///< For the next step.
  Running running_[most_running] = {};
};

}  // namespace venturi::engine
