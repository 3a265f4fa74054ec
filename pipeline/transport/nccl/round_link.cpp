#include "pipeline/transport/nccl/round_link.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "pipeline/transport/nccl/mesh.hpp"
#include "pipeline/transport/nccl/nccl.hpp"

namespace venturi {
namespace {

class RoundLink final : public MessageLink {
 public:
  RoundLink(Bootstrap& bootstrap, std::unique_ptr<RoundLauncher> launcher, double timeout_seconds)
      : launcher_(std::move(launcher)),
        mesh_(bootstrap, sizeof(Note), timeout_seconds),
        scheduler_([this](int peer, const Note& note) { mesh_.post(peer, &note); }),
        stop_(eventfd(0, EFD_CLOEXEC)) {
    if (!stop_) throw_errno("eventfd");
    answerer_ = std::thread([this] { answer_notes(); });
  }

  ~RoundLink() override {
    eventfd_write(stop_.get(), 1);
    answerer_.join();
    const Note farewell{.kind = Note::Kind::farewell};
    for (int peer = 0; peer < mesh_.ranks(); ++peer) mesh_.post(peer, &farewell);
    mesh_.flush();
    mesh_.disconnect();
  }

  RoundLink(const RoundLink&) = delete;
  RoundLink& operator=(const RoundLink&) = delete;

  void announce(int peer, const Signature& signature) override {
    const Note note{.kind = Note::Kind::signature, .signature = signature};
    const std::lock_guard lock(mutex_);
    mesh_.post(peer, &note);
  }

  void send(RingId ring, const u8* frame, size_t bytes) override {
    const std::lock_guard lock(mutex_);
    scheduler_.send(ring, frame, bytes);
  }

  void receive(RingId ring, u8* slot, size_t capacity) override {
    const std::lock_guard lock(mutex_);
    scheduler_.receive(ring, slot, capacity);
  }

  void poll(MessageListener& listener) override {
    for (const auto& [peer, note] : exchange_and_collect()) {
      if (note && note->kind == Note::Kind::signature) {
        listener.on_signature(peer, note->signature);
      } else {
        listener.on_peer_left(peer, note.has_value());
      }
    }
    for (; !launched_.empty() && launcher_->retire(); launched_.pop_front()) {
      for (const Transfer& transfer : launched_.front()) {
        if (transfer.source != nullptr) {
          listener.on_sent(transfer.ring);
        } else {
          listener.on_received(transfer.ring, transfer.bytes);
        }
      }
    }
    while (launched_.size() < RoundLauncher::max_rounds) {
      std::vector<Transfer> round = close_round();
      if (round.empty()) break;
      launcher_->launch(launched_.emplace_back(std::move(round)));
    }
  }

  bool flushed() override {
    const std::lock_guard lock(mutex_);
    return mesh_.flush();
  }

  bool abort() noexcept override {
    {
      const std::lock_guard lock(mutex_);
      mesh_.disconnect();
    }
    launcher_->abort();
    return true;
  }

 private:
  /// A note for the listener. Without one, the peer's connection broke.
  struct News {
    int peer;
    std::optional<Note> note;
  };

  /// Needs the mutex.
  void exchange_notes() {
    mesh_.receive([this](int peer, const u8* bytes) {
      if (bytes == nullptr) {
        if (!said_farewell_.contains(peer)) news_.push_back({peer, std::nullopt});
        return;
      }
      const auto note = load<Note>(bytes);
      if (note.kind == Note::Kind::farewell) said_farewell_.insert(peer);
      if (note.kind == Note::Kind::signature || note.kind == Note::Kind::farewell) {
        news_.push_back({peer, note});
      } else {
        scheduler_.on_note(peer, note);
      }
    });
    mesh_.flush();
  }

  std::vector<News> exchange_and_collect() {
    const std::lock_guard lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    exchange_notes();
    return std::exchange(news_, {});
  }

  std::vector<Transfer> close_round() {
    const std::lock_guard lock(mutex_);
    return scheduler_.close_round();
  }

  /// A CUDA call can hold the calling thread until a launched round is done: under
  /// CUDA_LAUNCH_BLOCKING, or while another thread frees memory. The peer may launch that round
  /// only once its offers are answered, so this thread answers too. It never calls CUDA or NCCL.
  void answer_notes() noexcept {
    std::array<pollfd, 2> watched = {{{stop_.get(), POLLIN, 0}, {mesh_.readiness(), POLLIN, 0}}};
    while (::poll(watched.data(), watched.size(), -1) < 0 || watched[0].revents == 0) {
      const std::lock_guard lock(mutex_);
      try {
        exchange_notes();
      } catch (...) {
        failure_ = std::current_exception();
        return;
      }
    }
  }

  // Only the calling thread touches these.
  std::unique_ptr<RoundLauncher> launcher_;
  std::deque<std::vector<Transfer>> launched_;

  std::mutex mutex_;  ///< Guards the members below. Never held during a call to the launcher.
  Mesh mesh_;
  RoundScheduler scheduler_;
  std::vector<News> news_;
  std::set<int> said_farewell_;
  std::exception_ptr failure_;

  Descriptor stop_;
  std::thread answerer_;
};

}  // namespace

std::unique_ptr<MessageLink> make_round_link(Bootstrap& bootstrap,
                                             std::unique_ptr<RoundLauncher> launcher,
                                             double timeout_seconds) {
  return std::make_unique<RoundLink>(bootstrap, std::move(launcher), timeout_seconds);
}

std::unique_ptr<Transport> connect_nccl(const TransportContext& context) {
  const TransportSettings& settings = context.settings;
  const double timeout = settings.timeout_seconds;
  auto link = make_round_link(settings.bootstrap,
                              settings.nccl->make_launcher(settings.bootstrap, timeout), timeout);
  return connect_by_messages(
      context, std::move(link),
      settings.device == no_device ? MemorySpace::host : MemorySpace::device);
}

}  // namespace venturi
