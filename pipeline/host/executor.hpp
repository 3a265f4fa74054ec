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
#include "pipeline/host/handshake.hpp"
#include "pipeline/host/rings.hpp"
#include "pipeline/host/worker.hpp"

namespace venturi {

/// What a rank has sent. Any thread may read it.
struct Traffic {
  std::atomic<u64> raw_bytes = 0;
  std::atomic<u64> wire_bytes = 0;  ///< Frames and signatures.
};

class HostExecutor final : private LinkListener {
 public:
  enum class Progress : u8 { none, some, done };

  /// Allocates all staging in `space`. The link must be able to move that memory.
  HostExecutor(const Geometry& geometry, MemorySpace space, const Options& options,
               std::unique_ptr<Link> link, Traffic& traffic);
  ~HostExecutor();
  HostExecutor(const HostExecutor&) = delete;
  HostExecutor& operator=(const HostExecutor&) = delete;

  /// Starts a group. No step runs before `streams` have done their earlier work.
  void begin(std::vector<Operation> operations, Plan plan, std::vector<CUstream_st*> streams);

  /// Never blocks. After it has thrown, only abort() may be called.
  Progress poll();

  /// After `done`: why an operation was left out because its ranks disagreed, or nothing.
  [[nodiscard]] const std::string& refusal() const { return handshake_.refusal(); }

  void abort() noexcept;

  [[nodiscard]] size_t staging_bytes() const { return rings_.bytes() + worker_->staging_bytes(); }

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
  Traffic& traffic_;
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
