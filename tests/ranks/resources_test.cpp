// What a process holds stays flat, and running out of it is an error.
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/error.hpp"
#include "codec/catalog.hpp"
#include "tests/ranks/sequence.hpp"
#if VENTURI_WITH_CUDA
#include "base/cuda.hpp"
#endif

namespace venturi::test {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr bool sanitizer_holds_memory = true;
#else
constexpr bool sanitizer_holds_memory = false;
#endif

long entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

/// Column 0 is the address space, and 1 what is resident.
long statm_bytes(int column) {
  std::ifstream statm("/proc/self/statm");
  long pages = 0;
  for (int i = 0; i <= column; ++i) statm >> pages;
  return pages * getpagesize();
}

/// That of all processes on the GPU.
size_t free_device_bytes() {
  size_t free = 0;
#if VENTURI_WITH_CUDA
  size_t total = 0;
  if (memory_under_test() == MemorySpace::device) VENTURI_CUDA(cudaMemGetInfo(&free, &total));
#endif
  return free;
}

struct Holdings {
  long heap, resident, device, threads, descriptors;

  /// Collective.
  static Holdings now() {
    MPI_Barrier(MPI_COMM_WORLD);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // For threads that are ending.
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    const Holdings held{static_cast<long>(heap.uordblks + heap.hblkhd), statm_bytes(1),
                        -static_cast<long>(free_device_bytes()), entries_in("/proc/self/task"),
                        entries_in("/proc/self/fd")};
    MPI_Barrier(MPI_COMM_WORLD);
    return held;
  }
};

/// Allocators and the libraries underneath keep pools, so memory has a little room.
void check_flat(const std::string& what, const Holdings& before) {
  const Holdings after = Holdings::now();
  std::printf(
      "%s: heap %+ld KiB, resident %+ld KiB, device %+ld KiB, threads %+ld, descriptors %+ld\n",
      what.c_str(), (after.heap - before.heap) / 1024, (after.resident - before.resident) / 1024,
      (after.device - before.device) / 1024, after.threads - before.threads,
      after.descriptors - before.descriptors);
  CHECK(after.heap - before.heap < long{mib});
  CHECK((sanitizer_holds_memory || after.resident - before.resident < 8 * long{mib}));
  CHECK(after.device <= before.device);
  CHECK(after.threads <= before.threads);
  CHECK(after.descriptors <= before.descriptors);
}

/// UCX makes its pools for messages that come before their receives when the first one does.
void let_sends_run_ahead(const World& world) {
  constexpr size_t messages = 8;
  for (const size_t bytes : {size_t{0}, size_t{500}, 20 * kib}) {
    const Buffer sent(world.space, support::random_bytes(bytes, 1));
    const Buffer received(world.space, bytes);
    for (size_t i = 0; i < messages; ++i)
      CHECK_OK(venturiSend(sent.data(), bytes, venturiUint8, world.right(), world.comm, nullptr));
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    for (size_t i = 0; i < messages; ++i)
      CHECK_OK(
          venturiRecv(received.data(), bytes, venturiUint8, world.left(), world.comm, nullptr));
    CHECK(received.read() == sent.read());
  }
}

/// Lowers one of this process's limits, on rank 1 alone.
class ScopedLimit {
 public:
  ScopedLimit(decltype(RLIMIT_AS) resource, long limit) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lower{static_cast<rlim_t>(limit), before_.rlim_max};
    if (Seat::own_rank() == 1) setrlimit(resource, &lower);
  }
  ~ScopedLimit() { setrlimit(resource_, &before_); }
  ScopedLimit(const ScopedLimit&) = delete;
  ScopedLimit& operator=(const ScopedLimit&) = delete;

 private:
  decltype(RLIMIT_AS) resource_;
  rlimit before_{};
};

/// `shortage` returns what makes the memory short while it lives.
template <class Shortage>
void check_creation_fails(const std::string& memory, const Shortage& shortage) {
  venturiConfig_t config = test_config();
  config.chunkBytes = 64 * mib;
  config.stagingBytes = 1024 * mib;
  const auto attempt = [&] {
    const auto short_of_memory = shortage();
    MPI_Barrier(MPI_COMM_WORLD);
    venturiComm_t comm = nullptr;
    CHECK(venturiCommInitMpi(&comm, MPI_COMM_WORLD, &config) != venturiSuccess);
    CHECK_THAT(venturiGetLastError(nullptr), mentions("allocating") && mentions(memory));
    CHECK(comm == nullptr);
  };
  World().check_usable();
  attempt();
  const Holdings before = Holdings::now();
  for (int turn = 0; turn < 3; ++turn) attempt();
  check_flat("out of " + memory, before);
  World().check_usable();
}

}  // namespace

TEST_CASE("many mixed operations are all right, in flat memory", "[soak]") {
  const World world;
  const size_t count = world.space == MemorySpace::host ? trials(2000, 100000) : trials(500, 10000);
  if (resolve_options({}).link == LinkKind::ucx) let_sends_run_ahead(world);
  run_random_sequence(world, 1, 500, 50, 12);
  const Holdings before = Holdings::now();
  run_random_sequence(world, 2, count, 100, 12);
  check_flat(concat(count, " operations"), before);
}

TEST_CASE("rounds of create, use and destroy leave nothing behind", "[rounds]") {
  const auto rounds = [](size_t count) {
    for (size_t round = 0; round < count; ++round) {
      const World world;
      world.run(world.call(Pattern::allreduce, ElementType::f32, 30000));
    }
  };
  rounds(3);
  const Holdings before = Holdings::now();
  rounds(trials(10, 200));
  check_flat(concat(trials(10, 200), " rounds"), before);
}

TEST_CASE("a lack of shared memory on one rank is an error on all", "[short-shared]") {
  check_creation_fails("shared memory", [] { return ScopedLimit(RLIMIT_FSIZE, mib); });
}

TEST_CASE("so is a lack of host or pinned memory", "[short-host]") {
  check_creation_fails(memory_under_test() == MemorySpace::host ? "host memory" : "pinned memory",
                       [] { return ScopedLimit(RLIMIT_AS, statm_bytes(0) + 256 * long{mib}); });
}

TEST_CASE("so is a lack of device memory", "[short-device]") {
  check_creation_fails("device memory", [] {
    MPI_Barrier(MPI_COMM_WORLD);
    const size_t spared = resolve_options({}).link == LinkKind::nccl ? 1700 * mib : 300 * mib;
    return Block(MemorySpace::device, Seat::own_rank() == 1 ? free_device_bytes() - spared : 1);
  });
}

}  // namespace venturi::test
