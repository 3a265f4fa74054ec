// The host executor: the calling thread polls a plan's lanes until all are done.
//
// A step starts when its frames have arrived and its slot is free, and its frame goes to the link
// when it has finished. So nothing that is enqueued on a GPU ever waits for later work of this
// rank, and the pipeline cannot deadlock however streams share hardware queues.
#pragma once

#include <atomic>
#include <deque>
#include <memory>

#include "base/options.hpp"
#include "base/waiting.hpp"
#include "pipeline/executor.hpp"
#include "pipeline/host/handshake.hpp"
#include "pipeline/host/rings.hpp"
#include "pipeline/host/worker.hpp"

namespace venturi {

class HostExecutor final : public PolledExecutor, private LinkListener {
 public:
  /// Allocates all staging in `space`. The link must be able to move that memory. `allowed` is by
  /// peer.
  HostExecutor(const Geometry& geometry, MemorySpace space, const Options& options,
               std::vector<codec::Allowed> allowed, std::unique_ptr<Link> link);
  ~HostExecutor() override;
  HostExecutor(const HostExecutor&) = delete;
  HostExecutor& operator=(const HostExecutor&) = delete;

  /// Both ends of each ring have slots, and one more chunk carries host buffers to the GPU.
  static size_t footprint(const Geometry& geometry) {
    return 2 * geometry.rings() * geometry.ring_bytes() + geometry.chunk_bytes + 4 * kib;
  }

  void begin(Batch batch) override;
  Progress poll() override;
  [[nodiscard]] std::string refusal() const override { return handshake_.refusal(); }
  void abort() noexcept override;
  [[nodiscard]] Traffic traffic() const override { return {raw_bytes_, wire_bytes_}; }

  [[nodiscard]] size_t staging_bytes() const override {
    return rings_.bytes() + worker_->staging_bytes();
  }

 private:
  struct RunningStep {
    const Stage* stage;
    u64 bytes;
    HostRings::OutSlot* slot;
    Worker::Ticket ticket;
  };

  struct Lane {
    std::vector<Stage> stages;
    size_t admitted = 0;  ///< Stages whose operation has its verdict.
    size_t current = 0;
    u64 offset = 0;  ///< Bytes of the current stage that steps have started on.
    std::deque<RunningStep> running;

    [[nodiscard]] bool done() const { return current == stages.size() && running.empty(); }
  };

  void on_signature(int peer, const Signature& signature) override;
  void on_sent(RingId ring) override;
  void on_received(RingId ring, size_t bytes) override;
  void on_peer_left(int peer, bool orderly) override;

  void admit_stages(Lane& lane);
  bool start_step(Lane& lane);
  void retire_steps(Lane& lane);
  [[nodiscard]] bool rings_ready(const Stage& stage) const;
  [[nodiscard]] Placement placement_of(const Stage& stage) const;
  void throw_if_stuck() const;
  /// What this rank still needs of `peer`, or nothing.
  [[nodiscard]] std::string describe_wait_for(int peer) const;

  Geometry geometry_;
  Codec codec_;
  std::vector<codec::Allowed> allowed_;
  std::atomic<u64> raw_bytes_ = 0;
  std::atomic<u64> wire_bytes_ = 0;
  std::unique_ptr<Link> link_;
  HostRings rings_;
  std::unique_ptr<Worker> worker_;
  Handshake handshake_;
  Deadline deadline_;
  std::map<int, bool> departed_;  ///< By peer: whether it left in order.

  std::vector<Operation> operations_;
  std::vector<Lane> lanes_;
  std::vector<CUstream_st*> busy_streams_;
  std::vector<codec::Operand> operands_;
  bool progressed_ = false;
};

}  // namespace venturi
