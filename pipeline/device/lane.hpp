// Drives one lane through the ring protocol of mailbox.hpp. A GPU thread runs this code, and on a
// rank without a GPU the calling thread does. It never waits: it starts the steps that can run,
// leaves them to an *engine*, and publishes what the engine has finished.
//
// An Engine has:
//   Step* acquire()            a blank step, or null if there is none just now
//   void submit(Step&)
//   bool is_done(Step&)        with acquire
//   void recycle(Step&)
//   u64 now_ns()
#pragma once

#include "codec/job.hpp"
#include "pipeline/device/program.hpp"

namespace venturi::device {

/// A codec job whose frame goes to several slots. `work.frame` is not used.
struct alignas(16) Step {
  codec::Work work;
  u32 operand_count;
  u32 frame_count;
  u32 payload_alignment;
  codec::Operand operands[max_ranks];
  u8* frames[max_ranks];

  // What the engine reports.
  alignas(16) u64 frame_bytes;
  codec::Fault fault;
};

class Lane {
 public:
  Lane() = default;

  VENTURI_SHARED Lane(const Program& program, u32 index, u64 now_ns)
      : endpoint_(program.members()[program.lanes()[index].member].endpoint),
        ports_(program.ports()),
        stage_(program.stages() + program.lanes()[index].first_stage),
        end_(program.stages() + program.lanes()[index].end_stage),
        last_watch_ns_(now_ns) {
    store_relaxed<Scope::device>(endpoint_->last_progress_ns, now_ns);
  }

  [[nodiscard]] VENTURI_SHARED bool done() const { return stage_ == end_ && started_ == retired_; }

  /// Returns whether anything happened.
  template <class Engine>
  VENTURI_SHARED bool advance(Engine& engine) {
    bool moved = retire(engine);
    if (endpoint_->has_failed()) stage_ = end_;
    if (stage_ == end_) return moved;
    moved = start(engine) || moved;
    const u64 now = engine.now_ns();
    if (moved) store_relaxed<Scope::device>(endpoint_->last_progress_ns, now);
    if (stage_ != end_ && now - last_watch_ns_ > watch_interval_ns) {
      last_watch_ns_ = now;
      watch(now);
    }
    return moved;
  }

 private:
  /// Looking for failures reads host memory, so it is done only this often.
  static constexpr u64 watch_interval_ns = 200'000;

  struct Running {
    Step* step;
    const FlatStage* stage;
  };

  /// One end of a ring, with all that it takes to use it.
  struct Ring {
    Mailbox* mailbox;
    RingEnd* end;
    Channel channel;
    size_t slot_bytes;

    [[nodiscard]] VENTURI_SHARED RingCounters& counters() const { return mailbox->ring(channel); }
    [[nodiscard]] VENTURI_SHARED u8* slot(u64 sequence) const {
      return mailbox->slot(channel, sequence, slot_bytes);
    }
    [[nodiscard]] VENTURI_SHARED SlotHeader& header(u64 sequence) const {
      return *reinterpret_cast<SlotHeader*>(slot(sequence));
    }
  };

  [[nodiscard]] VENTURI_SHARED Ring ring_of(const FlatPort& port, bool taking) const {
    PeerEnds& peer = endpoint_->peers[port.ring.peer];
    const auto channel = static_cast<size_t>(port.ring.channel);
    return {taking ? peer.inbox : peer.outbox,
            taking ? &peer.taking[channel] : &peer.putting[channel], port.ring.channel,
            endpoint_->geometry.slot_bytes};
  }

  /// The first peer for which the next step has to wait.
  [[nodiscard]] VENTURI_SHARED int awaited_peer() const {
    const FlatPort* ports = ports_ + stage_->first_port;
    for (u32 i = 0; i < stage_->sources + stage_->sinks; ++i) {
      if (ports[i].buffer != nullptr) continue;
      const bool taking = i < stage_->sources;
      const Ring ring = ring_of(ports[i], taking);
      // A counter that was seen far enough ahead need not cross the link again.
      if (ring.end->started != ring.end->limit) continue;
      ring.end->limit = taking ? load_acquire(ring.counters().published)
                               : load_acquire(ring.counters().released) + ring_slots;
      if (ring.end->started == ring.end->limit) return ports[i].ring.peer;
    }
    return nobody;
  }

  [[nodiscard]] VENTURI_SHARED Failure failure(Failure::Kind kind, int peer) const {
    return {kind,          endpoint_->geometry.rank, peer, {}, offset_,
            stage_->bytes, stage_->signature,        {}};
  }

  /// Takes the next frame of a ring, unless it belongs to another operation than ours.
  VENTURI_SHARED codec::Operand take(const FlatPort& port) {
    const Ring ring = ring_of(port, true);
    const u64 sequence = ring.end->started++;
    const SlotHeader header = ring.header(sequence);
    if (!stage_->signature.agrees_with(header.signature)) {
      Failure mismatch = failure(Failure::Kind::mismatch, port.ring.peer);
      mismatch.theirs = header.signature;
      endpoint_->fail(mismatch);
    }
    // A length beyond the slot is cut, and the decoder then finds the frame truncated.
    const u64 capacity = ring.slot_bytes - Geometry::slot_header_bytes;
    return {ring.slot(sequence) + Geometry::slot_header_bytes,
            header.frame_bytes < capacity ? header.frame_bytes : capacity};
  }

  template <class Engine>
  VENTURI_SHARED bool start(Engine& engine) {
    if (started_ - retired_ == ring_slots || awaited_peer() != nobody) return false;
    Step* step = engine.acquire();
    if (step == nullptr) return false;
    const FlatStage& stage = *stage_;
    const u64 rest = stage.bytes - offset_;
    const u64 bytes =
        rest < endpoint_->geometry.chunk_bytes ? rest : endpoint_->geometry.chunk_bytes;
    codec::Work work{bytes, stage.signature.type, endpoint_->codec, stage.signature.op,
                     stage.divisor};
    const FlatPort* port = ports_ + stage.first_port;
    for (u32 i = 0; i < stage.sources; ++i, ++port) {
      step->operands[i] =
          port->buffer != nullptr ? codec::Operand{port->buffer + offset_} : take(*port);
    }
    u32 frames = 0;
    for (u32 i = 0; i < stage.sinks; ++i, ++port) {
      if (port->buffer != nullptr) {
        work.output = port->buffer + offset_;
      } else {
        const Ring ring = ring_of(*port, false);
        work.allowed.restrict_to(endpoint_->peers[port->ring.peer].allowed);
        step->frames[frames++] = ring.slot(ring.end->started++) + Geometry::slot_header_bytes;
      }
    }
    // A step that was acquired must be submitted, so after a failure it is emptied.
    if (endpoint_->has_failed()) work.bytes = 0;
    step->work = work;
    step->operand_count = stage.sources;
    step->frame_count = frames;
    step->payload_alignment = endpoint_->payload_alignment;
    step->frame_bytes = 0;
    step->fault = codec::Fault::none;
    running_[started_++ % ring_slots] = {step, stage_};
    engine.submit(*step);
    offset_ += bytes;
    if (offset_ == stage.bytes) {
      ++stage_;
      offset_ = 0;
    }
    return true;
  }

  template <class Engine>
  VENTURI_SHARED bool retire(Engine& engine) {
    if (started_ == retired_) return false;
    const Running running = running_[retired_ % ring_slots];
    if (!engine.is_done(*running.step)) return false;
    if (running.step->fault != codec::Fault::none) {
      endpoint_->fail({Failure::Kind::corrupt_frame,
                       endpoint_->geometry.rank,
                       nobody,
                       running.step->fault,
                       0,
                       0,
                       running.stage->signature,
                       {}});
    }
    if (!endpoint_->has_failed()) publish(*running.stage, *running.step);
    engine.recycle(*running.step);
    ++retired_;
    return true;
  }

  /// Hands a finished step's frames to their consumers, and the slots it read to their producers.
  VENTURI_SHARED void publish(const FlatStage& stage, const Step& step) {
    const FlatPort* ports = ports_ + stage.first_port;
    for (u32 i = stage.sources + stage.sinks; i-- > 0;) {
      if (ports[i].buffer != nullptr) continue;
      const bool taking = i < stage.sources;
      const Ring ring = ring_of(ports[i], taking);
      const u64 sequence = ring.end->finished++;
      if (!taking) ring.header(sequence) = {stage.signature, step.frame_bytes};
      store_release(taking ? ring.counters().released : ring.counters().published, sequence + 1);
    }
    if (step.frame_count == 0) return;
    add_relaxed(endpoint_->traffic.raw_bytes, step.frame_count * step.work.bytes);
    add_relaxed(endpoint_->traffic.wire_bytes,
                step.frame_count * (Geometry::slot_header_bytes + step.frame_bytes));
  }

  /// Fails if there was an abort, or if the peer that this lane waits for will never come.
  VENTURI_SHARED void watch(u64 now) {
    if (load_relaxed(endpoint_->dashboard->abort_requested) != 0) {
      return endpoint_->fail(failure(Failure::Kind::aborted, nobody));
    }
    const int peer = awaited_peer();
    if (peer == nobody) return;
    // The peer may have done its part just before it left, so the ring is looked at once more.
    const Notice& notice = endpoint_->peers[peer].inbox->notice;
    if (notice.is_posted() && awaited_peer() == peer) {
      const Failure::Kind kind = notice.failure.kind;
      const bool only_left = notice.failure.peer == nobody && kind >= Failure::Kind::departed;
      return endpoint_->fail(only_left ? failure(kind, peer) : notice.failure);
    }
    const u64 since = load_relaxed<Scope::device>(endpoint_->last_progress_ns);
    if (endpoint_->timeout_ns != 0 && now > since && now - since > endpoint_->timeout_ns) {
      endpoint_->fail(failure(Failure::Kind::timeout, peer));
    }
  }

  Endpoint* endpoint_ = nullptr;
  const FlatPort* ports_ = nullptr;
  const FlatStage* stage_ = nullptr;
  const FlatStage* end_ = nullptr;
  u64 offset_ = 0;  ///< Bytes of the current stage that steps have started on.
  u64 last_watch_ns_ = 0;
  u32 started_ = 0;
  u32 retired_ = 0;
  Running running_[ring_slots] = {};
};

}  // namespace venturi::device
