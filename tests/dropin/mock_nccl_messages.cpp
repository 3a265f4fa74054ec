#include "tests/dropin/mock_nccl_messages.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <thread>

#include "base/waiting.hpp"

namespace venturi::mock {

struct Sent {
  std::shared_ptr<Ranks> ranks;
  support::Bytes copy;
  MPI_Request request = MPI_REQUEST_NULL;
  std::atomic<bool> released = false;  ///< Received or buffered, so that its call may return.
};

namespace {

// For each pair of ranks: 104 short messages, 13 of 1 MiB, or 3 of 4 MiB.
constexpr size_t buffer_bytes = 13 * mib;
constexpr size_t least_share_bytes = 128 * kib;

/// The messages that nobody has received yet. MPI moves a long one only while its sender calls
/// MPI, and many acknowledgements only while their receiver does, so a thread does that.
class Outbox {
 public:
  static Outbox& get() {
    static auto* const outbox = new Outbox;
    return *outbox;
  }

  void post(const std::shared_ptr<Sent>& sent, Channel channel, int to) {
    const std::lock_guard lock(mutex_);
    // A synchronous send is what tells us when the receive has come.
    PMPI_Issend(sent->copy.data(), static_cast<int>(sent->copy.size()), MPI_BYTE, to,
                static_cast<int>(channel), sent->ranks->mpi, &sent->request);
    queues_[{sent->ranks.get(), channel, to}].push_back(sent);
  }

  void advance() {
    const std::lock_guard lock(mutex_);
    for (auto& [route, queue] : queues_) advance(queue);
    std::erase_if(queues_, [](const auto& entry) { return entry.second.empty(); });
  }

 private:
  using Queue = std::list<std::shared_ptr<Sent>>;

  Outbox() : thread_([this](const std::stop_token& stop) { keep_advancing(stop); }) {
    // MPI_Finalize deletes this attribute before it does anything else.
    const auto stop = [](MPI_Comm, int, void* thread, void*) {
      *static_cast<std::jthread*>(thread) = {};
      return MPI_SUCCESS;
    };
    int key = 0;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, nullptr);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, &thread_);
  }

  static void advance(Queue& queue) {
    for (int received = 0; !queue.empty(); queue.pop_front()) {
      PMPI_Test(&queue.front()->request, &received, MPI_STATUS_IGNORE);
      if (received == 0) break;
      queue.front()->released = true;
    }
    size_t used = 0;
    for (const std::shared_ptr<Sent>& sent : queue) {
      used += std::max(sent->copy.size(), least_share_bytes);
      if (used > buffer_bytes) break;
      sent->released = true;
    }
  }

  void keep_advancing(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      advance();
      int found = 0;
      PMPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    }
  }

  std::mutex mutex_;
  std::map<std::tuple<const Ranks*, Channel, int>, Queue> queues_;
  std::jthread thread_;
};

}  // namespace

Ranks::Ranks(MPI_Comm adopted) : mpi(adopted) {
  PMPI_Comm_set_errhandler(mpi, MPI_ERRORS_RETURN);
  PMPI_Comm_rank(mpi, &own);
  PMPI_Comm_size(mpi, &count);
}

void Exchange::send(const std::shared_ptr<Ranks>& ranks, Channel channel, int to, const void* data,
                    size_t bytes) {
  const auto* first = static_cast<const u8*>(data);
  const auto& sent = sends_.emplace_back(std::make_shared<Sent>());
  sent->ranks = ranks;
  sent->copy.assign(first, first + bytes);
  Outbox::get().post(sent, channel, to);
}

void Exchange::receive(const std::shared_ptr<Ranks>& ranks, Channel channel, int from, void* data,
                       size_t bytes) {
  receives_.push_back({ranks});
  PMPI_Irecv(data, static_cast<int>(bytes), MPI_BYTE, from, static_cast<int>(channel), ranks->mpi,
             &receives_.back().request);
}

Exchange::End Exchange::wait() {
  End end = End::complete;
  const auto is_aborted = [&](const Ranks& ranks) {
    if (ranks.aborted) end = End::aborted;
    return end == End::aborted;
  };
  const auto is_over = [&](Receive& receive) {
    int arrived = 0;
    if (PMPI_Test(&receive.request, &arrived, MPI_STATUS_IGNORE) != MPI_SUCCESS) {
      if (end == End::complete) end = End::truncated;
      return true;
    }
    if (arrived != 0) return true;
    if (!is_aborted(*receive.ranks)) return false;
    PMPI_Cancel(&receive.request);
    PMPI_Wait(&receive.request, MPI_STATUS_IGNORE);
    return true;
  };
  for (const Deadline idle(0);; idle.pause()) {
    Outbox::get().advance();
    sends_.remove_if([&](const auto& sent) { return sent->released || is_aborted(*sent->ranks); });
    receives_.remove_if(is_over);
    if (sends_.empty() && receives_.empty()) return end;
  }
}

}  // namespace venturi::mock
