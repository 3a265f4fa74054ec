#include "comm/ending.hpp"

#include <future>
#include <thread>

namespace venturi {

void close_communicator(const std::shared_ptr<Communicator>& communicator) {
  const auto lock = communicator->lock();
  communicator->close();
}

void abort_communicator(const std::shared_ptr<Communicator>& communicator) {
  communicator->request_abort();
  // MPI may forbid calls from a thread of ours.
  if (communicator->is_on_mpi()) return close_communicator(communicator);
  // Freeing GPU memory waits for all kernels, also those of a communicator that the program will
  // abort next. So a thread does it, and is left to it if it takes long.
  std::packaged_task<void()> closing([communicator] { close_communicator(communicator); });
  std::future<void> closed = closing.get_future();
  std::thread(std::move(closing)).detach();
  if (closed.wait_for(std::chrono::milliseconds(1500)) == std::future_status::ready) closed.get();
}

}  // namespace venturi
