// Plain MPI programs of two ranks, whose messages have many chunks. The argument names one. It
// prints "right" on each rank that got what it should.
#include <mpi.h>
#include <sys/resource.h>

#include <cstdio>
#include <functional>
#include <map>

#include "base/device.hpp"
#include "base/options.hpp"
#include "base/waiting.hpp"
#include "tools/support/buffer.hpp"
#include "tools/support/generate.hpp"

namespace venturi::test {
namespace {

int rank = 0;
MemorySpace space = MemorySpace::host;

/// Its last chunk is short. The receiver's starts as other bytes.
class Array {
 public:
  explicit Array(size_t bytes = 40 * mib + 12)
      : buffer_(space, bytes), period_(support::tensor_like(ElementType::f32, 100003, 1)) {
    buffer_.repeat(rank == 0 ? period_ : support::random_bytes(period_.size(), 2), bytes);
  }

  [[nodiscard]] u8* data() const { return buffer_.data(); }
  [[nodiscard]] int count() const { return static_cast<int>(buffer_.size() / sizeof(float)); }
  [[nodiscard]] bool is_right() const {
    return buffer_.count_wrong(period_, buffer_.size(), ElementType::f32) == 0;
  }

  [[nodiscard]] MPI_Request start() const {
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Isend(data(), count(), MPI_FLOAT, 1, 0, MPI_COMM_WORLD, &request);
    if (rank == 1) MPI_Irecv(data(), count(), MPI_FLOAT, 0, 0, MPI_COMM_WORLD, &request);
    return request;
  }

 private:
  support::Buffer buffer_;
  support::Bytes period_;
};

/// Once both ranks have agreed on the message, those that `leave` sit in a barrier, which the
/// others enter only when they have completed it.
bool crosses_in_barrier(std::array<bool, 2> leave) {
  const Array array;
  const Array first(256 * kib);  // A GPU loads its kernels at the first message, and answers late.
  MPI_Request request = first.start();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  request = array.start();
  // The short message may not overtake the long one, so the answer comes before it.
  if (rank == 0) MPI_Send(nullptr, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(nullptr, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (!leave.at(static_cast<size_t>(rank))) MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return array.is_right();
}

u64 peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<u64>(usage.ru_maxrss) * kib;
}

/// 1.25 GiB are on their way at once, to a receiver that is late.
bool holds_little_for_many() {
  const Array array;
  MPI_Barrier(MPI_COMM_WORLD);
  const u64 before = peak_bytes();
  std::vector<MPI_Request> requests(32);
  if (rank == 1) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  for (MPI_Request& request : requests) {
    request = array.start();
    if (rank == 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  const u64 grown = peak_bytes() - before;
  std::printf("the peak grew by %lu MiB\n", grown / mib);
  // On a GPU, the kernels are loaded meanwhile.
  return grown < (space == MemorySpace::host ? 32 : 400) * mib && array.is_right();
}

bool takes_probed() {
  const Array array;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) return MPI_Send(array.data(), array.count(), MPI_FLOAT, 1, 0, MPI_COMM_WORLD) == 0;
  MPI_Message matched = MPI_MESSAGE_NULL;
  MPI_Status status{};
  int count = 0;
  MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &matched, &status);
  MPI_Get_count(&status, MPI_FLOAT, &count);
  MPI_Mrecv(array.data(), count, MPI_FLOAT, &matched, MPI_STATUS_IGNORE);
  return array.is_right();
}

/// A plain receive of the same tag comes between a matched probe and its own.
bool keeps_probed() {
  const Array array;
  std::array<int, 2> later = {7, 0};
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    MPI_Request request = array.start();
    MPI_Recv(nullptr, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(later.data(), 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS;
  }
  MPI_Message matched = MPI_MESSAGE_NULL;
  MPI_Mprobe(0, 0, MPI_COMM_WORLD, &matched, MPI_STATUS_IGNORE);
  MPI_Send(nullptr, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
  MPI_Recv(&later[1], 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Mrecv(array.data(), array.count(), MPI_FLOAT, &matched, MPI_STATUS_IGNORE);
  return later[1] == later[0] && array.is_right();
}

/// Two messages of one tag are probed, and received in the other order.
bool takes_probed_in_any_order() {
  const std::array arrays = {Array(mib), Array(2 * mib)};
  if (rank == 0) {
    std::array requests = {arrays[0].start(), arrays[1].start()};
    return MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE) == MPI_SUCCESS;
  }
  std::array<MPI_Message, 2> matched{};
  for (MPI_Message& one : matched) MPI_Mprobe(0, 0, MPI_COMM_WORLD, &one, MPI_STATUS_IGNORE);
  for (const size_t at : {1U, 0U})
    MPI_Mrecv(arrays[at].data(), arrays[at].count(), MPI_FLOAT, &matched[at], MPI_STATUS_IGNORE);
  return arrays[0].is_right() && arrays[1].is_right();
}

const Array* wanted_on_error = nullptr;

// NOLINTNEXTLINE(cert-dcl50-cpp,readability-non-const-parameter): the signature is MPI's.
void receive_on_error(MPI_Comm* /*comm*/, int* /*code*/, ...) {
  MPI_Recv(wanted_on_error->data(), wanted_on_error->count(), MPI_FLOAT, MPI_ANY_SOURCE, 0,
           MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/// An error handler that a wait has called receives from any source.
bool receives_in_handler() {
  const Array& own = *(wanted_on_error = new Array);
  std::array<int, 2> numbers{};
  if (rank == 0) {
    MPI_Send(numbers.data(), 2, MPI_INT, 1, 1, MPI_COMM_WORLD);
    return MPI_Send(own.data(), own.count(), MPI_FLOAT, 1, 0, MPI_COMM_WORLD) == MPI_SUCCESS;
  }
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(receive_on_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Errhandler_free(&handler);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(numbers.data(), 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
  return MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS && own.is_right();
}

/// Most of them are not offered.
bool sends_noise() {
  const support::Bytes noise = support::random_bytes(256 * kib, 1);
  const support::Buffer buffer(space, rank == 0 ? noise : support::Bytes(noise.size()));
  const int count = static_cast<int>(noise.size());
  for (int turn = 0; turn < 100; ++turn) {
    if (rank == 0) MPI_Send(buffer.data(), count, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    if (rank == 1)
      MPI_Recv(buffer.data(), count, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  return buffer.read() == noise;
}

/// More elements than an int holds, in a message that is compressed and in one that is not.
bool takes_large_counts() {
#if MPI_VERSION >= 4
  constexpr MPI_Count count = (MPI_Count{1} << 31) + 4;
  bool right = true;
  for (const bool is_late : {false, true}) {
    const Array array(count);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status{};
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Isend_c(array.data(), count, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    if (is_late) MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Irecv_c(array.data(), count, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    MPI_Count received = count;
    if (rank == 1) MPI_Get_count_c(&status, MPI_BYTE, &received);
    right = right && received == count && array.is_right();
  }
  return right;
#else
  return false;
#endif
}

}  // namespace
}  // namespace venturi::test

// NOLINTNEXTLINE(bugprone-exception-escape): the job then ends, and the exception's text is shown.
int main(int argc, char** argv) {
  using namespace venturi;
  using namespace venturi::test;
  if (variable("TEST_MEMORY") == "device") space = MemorySpace::device;
  if (argc != 2) return space == MemorySpace::host || find_devices().count > 0 ? 0 : 77;
  const std::map<std::string, std::function<bool()>> cases = {
      {"sender-leaves", [] { return crosses_in_barrier({true, false}); }},
      {"receiver-leaves", [] { return crosses_in_barrier({false, true}); }},
      {"both-leave", [] { return crosses_in_barrier({true, true}); }},
      {"many", holds_little_for_many},
      {"probed", takes_probed},
      {"probed-first", keeps_probed},
      {"probed-twice", takes_probed_in_any_order},
      {"handler", receives_in_handler},
      {"noise", sends_noise},
      {"counts", takes_large_counts}};
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const bool right = cases.at(argv[1])();
  std::puts(right ? "right" : "wrong");
  MPI_Finalize();
  return right ? 0 : 1;
}
