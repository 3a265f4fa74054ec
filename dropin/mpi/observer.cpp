#include "dropin/mpi/observer.hpp"

#include <mutex>

#include "base/memory.hpp"
#include "dropin/mpi/choice.hpp"
#include "pipeline/engine/timeline.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin {

[[gnu::noinline]] void observe_call(OperationKind kind, const MpiBuffer& buffer, u64 bytes,
                                    u64 begin_ns) {
  // After a sample, none is taken for so many times as long as that took.
  constexpr u64 pause = 50;
  static std::mutex mutex;
  static Forecaster forecaster;
  static u64 last_end_ns = begin_ns;
  static u64 next_sample_ns = 0;

  if (buffer.start == nullptr) return;
  // What lies between parts did not cross, and may not even be memory.
  const MpiBuffer sampled =
      buffer.parts != nullptr ? std::ranges::max(buffer.split(), {}, &MpiBuffer::bytes) : buffer;
  const std::optional<ElementType> type = element_type_of(sampled.type);
  if (!type) return;
  const int device = sampled.location().device;
  const std::lock_guard lock(mutex);
  const u64 end_ns = host_clock_ns();
  const SamplePlan plan(end_ns < next_sample_ns   ? 0
                        : buffer.parts != nullptr ? sampled.bytes()
                                                  : bytes,
                        end_ns);
  std::vector<u8> sample(plan.tiles * codec::tile_bytes);
  const DeviceScope scope(sample.empty() ? no_device : device);
  plan.copy(device == no_device ? MemorySpace::host : MemorySpace::device,
            static_cast<const u8*>(sampled.start), sample.data());
  const auto seconds_since = [&](u64 ns) { return static_cast<double>(end_ns - ns) / 1e9; };
  forecaster.add({kind, *type, bytes, device != no_device,
                  seconds_since(std::max(begin_ns, last_end_ns)), seconds_since(last_end_ns)},
                 sample);
  last_end_ns = end_ns;
  if (!sample.empty()) next_sample_ns = end_ns + pause * (host_clock_ns() - end_ns);
}

}  // namespace venturi::dropin
