// Times and samples the calls that are forwarded under `venturi run --observe`. It launches no
// kernel, and never waits for a stream.
#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "base/cuda.hpp"
#include "base/memory.hpp"
#include "comm/calls/requests.hpp"
#include "dropin/forecast.hpp"
#include "dropin/nccl/stock.hpp"

namespace venturi::dropin {

/// One for a device, or for `no_device`, where calls block. Any thread may use it.
class Observer {
 public:
  /// What one launch moves.
  struct Work {
    Observer* observer;
    ObservedCall call;
    std::span<const u8> buffer;  ///< What crossed, once the launch has run.
    CUstream_st* stream;

    /// Takes in another call of the group.
    void add(const Work& other);
  };

  /// It lasts as long as the process.
  static Observer& of(int device);

  /// Adds the launches that are over to the figures. The codec runs here, on the CPU.
  static void collect_all() noexcept;

  /// For a call of at least `least_observed_bytes`, which `bytes` is.
  Work work_of(const Request& request, u64 bytes);

  /// Calls `launch` whatever else fails.
  ncclResult_t run(const Work& work, const std::function<ncclResult_t()>& launch);

 private:
  /// A point on a stream, or in the host's time.
  struct Mark {
    Event event;
    u64 host_ns = 0;
  };

  struct Launch {
    ObservedCall call;
    Mark begin;
    Mark end;
    Event copied;
    std::span<u8> sample;
  };

  explicit Observer(int device);

  std::optional<Launch> begin(const Work& work);
  void end(Launch launch, const Work& work);
  void collect();
  Mark mark(CUstream_st* stream);
  [[nodiscard]] double seconds_between(const Mark& first, const Mark& second) const;

  const int device_;
  const Block samples_;

  std::mutex mutex_;  ///< Guards the next three, and is never held for long.
  std::deque<Launch> launches_;
  std::vector<u8*> free_samples_;
  u64 turn_ = 0;

  std::mutex collecting_;  ///< Guards the rest.
  Forecaster forecaster_;
  std::optional<Mark> last_end_;
};

}  // namespace venturi::dropin
