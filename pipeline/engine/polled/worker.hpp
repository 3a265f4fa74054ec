// The polled executor's Engine (see lane.hpp).
#pragma once

#include <deque>
#include <memory>

#include "base/memory.hpp"
#include "pipeline/engine/program.hpp"
#include "pipeline/engine/step.hpp"
#include "pipeline/engine/timeline.hpp"

namespace venturi::engine {

/// This base always has a free step, and runs each on the CPU as it is submitted.
class Worker {
 public:
  static constexpr bool queues_steps = false;

  explicit Worker(Timeline& timeline) : timeline_(timeline) {}
  virtual ~Worker() = default;

  /// It borrows both for the call.
  virtual void begin(const Program& /*program*/, std::span<const Operation> /*operations*/) {}

  virtual Step* acquire(const FlatStage& stage);
  virtual void submit(Step& step);
  virtual bool is_done(Step& /*step*/) { return true; }
  void recycle(Step& step, const Release& /*release*/) { free_.push_back(&step); }
  static u64 now_ns() { return host_clock_ns(); }

  /// Copies a few bytes from memory that steps can address, and waits for that.
  virtual void fetch(void* to, const u8* from, size_t bytes) { std::memcpy(to, from, bytes); }

  /// Waits, for a bounded time, until no step touches the caller's buffers any more.
  virtual void drain() noexcept {}

 protected:
  /// The job encodes into the step's first frame.
  static codec::Job job_of(const Step& step);

  /// Fills the frames that the job has not, and returns whether there were any.
  template <class Copy>
  static bool copy_frames(const Step& step, const Copy& copy) {
    const u32 first = step.frame_count > 0 ? 1 : 0;
    const u32 end = step.fault == codec::Fault::none ? step.frame_count + step.forward_count : 0;
    for (u32 i = first; i < end; ++i)
      copy(step.frames[i], first > 0 ? step.frames[0] : step.operands[0].data, step.frame_bytes);
    return first < end;
  }

  [[nodiscard]] Timeline& timeline() const { return timeline_; }

 private:
  Timeline& timeline_;
  std::deque<Step> steps_;
  std::vector<Step*> free_;
};

/// For frames in `space`. Unless that is plain host memory, it uses the current device.
std::unique_ptr<Worker> make_worker(MemorySpace space, const Geometry& geometry,
                                    Timeline& timeline);

}  // namespace venturi::engine
