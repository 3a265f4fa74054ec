// The host executor: the calling thread polls a plan's lanes until all are done.
//
// A step starts when its frames have arrived and its slot is free, and its frame goes to the link
// when it has finished. So nothing that is enqueued on a GPU ever waits for later work of this
// rank, and the pipeline cannot deadlock however streams share hardware queues.
#pragma once

#include <deque>
#include <memory>

#include "base/options.hpp"
#include "base/waiting.hpp"
#include "pipeline/engine/batch.hpp"
#include "pipeline/engine/polled/worker.hpp"
#include "pipeline/transport/message/handshake.hpp"
#include "pipeline/transport/message/transport.hpp"

namespace venturi {

class HostExecutor final : public PolledExecutor, private LinkListener {
 public:
  /// Allocates all staging in `space`. The link must be able to move that memory. `routes` is by
  /// peer.
  HostExecutor(const Geometry& geometry, MemorySpace space, const Options& options,
               std::vector<Route> routes, std::unique_ptr<Link> link, Timeline& timeline);
  ~HostExecutor() override;
  HostExecutor(const HostExecutor&) = delete;
  HostExecutor& operator=(const HostExecutor&) = delete;

  /// Both ends of each ring have slots, and one more chunk carries host buffers to the GPU.
  static size_t footprint(const Geometry& geometry) {
    return HostRings::footprint(geometry) + geometry.chunk_bytes + 4 * kib;
  }

  void begin(Batch batch) override;
  Progress poll() override;
  [[nodiscard]] std::string refusal() const override { return handshake_.refusal(); }
  void abort() noexcept override;
  [[nodiscard]] Traffic traffic() const override { return traffic_.read(); }

  [[nodiscard]] size_t staging_bytes() const override {
    return rings_.bytes() + worker_->staging_bytes();
  }

 private:
  struct RunningStep {
    const Stage* stage;
    u64 bytes;
    std::vector<HostRings::Slot*>
        slots;  ///< The last has the frame for the sinks, if they need one.
    Worker::Ticket ticket;
    bool ends_task = false;
  };

  struct Lane {
    std::vector<Stage> stages;
    bool is_collective = false;
    size_t admitted = 0;  ///< Stages whose operation has its verdict.
    StepCursor<Stage> next;
    std::deque<RunningStep> running;

    [[nodiscard]] bool done() const { return next.done() && running.empty(); }
    /// The index of the next step's stage.
    [[nodiscard]] size_t current() const {
      return next.done() ? stages.size() : static_cast<size_t>(&next.stage() - stages.data());
    }
  };

  void on_signature(int peer, const Signature& signature) override;
  void on_sent(RingId ring) override;
  void on_received(RingId ring, size_t bytes) override;
  void on_peer_left(int peer, bool orderly) override;

  void announce();
  void poll_link();
  /// Returns whether it started a step.
  bool advance(Lane& lane);
  void admit_stages(Lane& lane);
  /// Passes over empty and refused tasks, and returns whether the lane may go on with a step.
  bool reach_step(Lane& lane);
  bool start_step(Lane& lane);
  /// Takes the slots of the lane's next step.
  codec::Job make_job(const Lane& lane, RunningStep& step);
  void retire_steps(Lane& lane);
  [[nodiscard]] bool rings_ready(const Stage& stage) const;
  [[nodiscard]] Placement placement_of(const Stage& stage) const;
  void throw_if_stuck() const;
  /// What this rank still needs of `peer`, or nothing.
  [[nodiscard]] std::string describe_wait_for(int peer) const;
  [[nodiscard]] std::string describe_wait() const;

  Geometry geometry_;
  Codec codec_;
  std::vector<Route> routes_;
  Traffic traffic_;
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
  std::vector<u64> factors_;
  u32 finished_tasks_ = 0;
  bool announced_ = false;
  bool progressed_ = false;
};

}  // namespace venturi
