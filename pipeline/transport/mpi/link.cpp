// A frame is one MPI message, tagged with its channel. The receiver posts a whole slot, and the
// message's own length tells it the frame's size. It calls MPI by the PMPI_ names, so that the
// program's profiler sees only the program's messages.
#include <deque>
#include <map>

#include "base/error.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi {
namespace {

constexpr int signature_tag = channel_count;

bool has_completed(MPI_Request& request, MPI_Status* status) {
  int done = 0;
  check_mpi(PMPI_Test(&request, &done, status), "an MPI transfer");
  return done != 0;
}

class MpiLink final : public MessageLink {
 public:
  explicit MpiLink(MpiPeers peers) : peers_(std::move(peers)) {
    for (size_t peer = 0; peer < peers_.addresses.size(); ++peer)
      peer_at_[peers_.addresses[peer].rank] = static_cast<int>(peer);
  }

  void announce(int peer, const Signature& signature) override {
    if (!mpi_is_running()) throw Error(Status::invalid_usage, "MPI is finalised already");
    Announcement& sent = announcements_.emplace_back(
        Announcement{std::make_unique<Signature>(signature), MPI_REQUEST_NULL});
    check_mpi(PMPI_Isend(sent.signature.get(), sizeof(Signature), MPI_BYTE, address_of(peer).rank,
                         tag_of(peer, signature_tag), peers_.comm, &sent.request),
              "MPI_Isend");
  }

  // Synchronous, or small frames would pile up inside the peer's MPI without bound.
  void send(RingId ring, const u8* frame, size_t bytes) override {
    check_mpi(PMPI_Issend(frame, static_cast<int>(bytes), MPI_BYTE, address_of(ring.peer).rank,
                          tag_of(ring.peer, static_cast<int>(ring.channel)), peers_.comm,
                          &sends_[ring].emplace_back(MPI_REQUEST_NULL)),
              "MPI_Issend");
  }

  void receive(RingId ring, u8* slot, size_t capacity) override {
    check_mpi(PMPI_Irecv(slot, static_cast<int>(capacity), MPI_BYTE, address_of(ring.peer).rank,
                         tag_of(peers_.rank, static_cast<int>(ring.channel)), peers_.comm,
                         &receives_[ring].emplace_back(MPI_REQUEST_NULL)),
              "MPI_Irecv");
  }

  void poll(MessageListener& listener) override {
    if (!mpi_is_running()) return;  // Only a copy within the rank gets here then.
    poll_signatures(listener);
    for (auto& [ring, requests] : sends_) {
      for (; !requests.empty() && has_completed(requests.front(), MPI_STATUS_IGNORE);
           requests.pop_front()) {
        listener.on_sent(ring);
      }
    }
    for (auto& [ring, requests] : receives_) {
      for (MPI_Status status{}; !requests.empty() && has_completed(requests.front(), &status);
           requests.pop_front()) {
        int bytes = 0;
        check_mpi(PMPI_Get_count(&status, MPI_BYTE, &bytes), "MPI_Get_count");
        listener.on_received(ring, static_cast<size_t>(bytes));
      }
    }
  }

  bool flushed() override { return announcements_.empty(); }

  bool abort() noexcept override {
    peers_.abandon();
    if (!mpi_is_running()) return true;
    bool slots_free = true;
    for (auto& [ring, requests] : receives_) {
      for (MPI_Request& request : requests) {
        if (request != MPI_REQUEST_NULL) PMPI_Cancel(&request);
        slots_free = let_go(request) && slots_free;
      }
    }
    // MPI cannot cancel a send, so its memory has to stay.
    for (auto& [ring, requests] : sends_) {
      for (MPI_Request& request : requests) slots_free = let_go(request) && slots_free;
    }
    for (Announcement& sent : announcements_) {
      if (!let_go(sent.request)) leak(sent.signature);
    }
    return slots_free;
  }

 private:
  struct Announcement {
    std::unique_ptr<Signature> signature;
    MPI_Request request;
  };

  [[nodiscard]] MpiAddress address_of(int peer) const {
    return peers_.addresses[static_cast<size_t>(peer)];
  }

  [[nodiscard]] int tag_of(int receiver, int offset) const {
    return address_of(receiver).first_tag + offset;
  }

  /// Frees a request, and returns whether it was complete.
  static bool let_go(MPI_Request& request) noexcept {
    int done = 0;
    PMPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL) PMPI_Request_free(&request);
    return done != 0;
  }

  void poll_signatures(MessageListener& listener) {
    while (!announcements_.empty() &&
           has_completed(announcements_.front().request, MPI_STATUS_IGNORE)) {
      announcements_.pop_front();
    }
    for (;;) {
      int found = 0;
      MPI_Message message = MPI_MESSAGE_NULL;
      MPI_Status status{};
      check_mpi(PMPI_Improbe(MPI_ANY_SOURCE, tag_of(peers_.rank, signature_tag), peers_.comm,
                             &found, &message, &status),
                "MPI_Improbe");
      if (found == 0) return;
      // So small a message has arrived whole, and this does not wait.
      Signature signature;
      check_mpi(PMPI_Mrecv(&signature, sizeof(signature), MPI_BYTE, &message, MPI_STATUS_IGNORE),
                "MPI_Mrecv");
      listener.on_signature(peer_at_.at(status.MPI_SOURCE), signature);
    }
  }

  MpiPeers peers_;
  std::map<int, int> peer_at_;  ///< By the rank in its address.
  std::deque<Announcement> announcements_;
  std::map<RingId, std::deque<MPI_Request>> sends_;
  std::map<RingId, std::deque<MPI_Request>> receives_;
};

}  // namespace

void check_mpi(int result, const char* action) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  PMPI_Error_string(result, text.data(), &length);
  throw Error(Status::system_error, action, " failed: ", text.data());
}

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

std::unique_ptr<MessageLink> make_mpi_link(MpiPeers peers) {
  return std::make_unique<MpiLink>(std::move(peers));
}

}  // namespace venturi
