// Pending short receives with a named source and tag. They only have to be counted when they end,
// and an Incoming for each would cost as much as MPI's own work.
#pragma once

#include "dropin/mpi/messages/context.hpp"

namespace venturi::dropin::messages {

class ShortReceives {
 public:
  struct Receive {
    MPI_Request request;
    Context* context;
    int source;
    int tag;
    MPI_Request* in_call = nullptr;  ///< Its place among the handles of a running wait or test.
  };

  [[nodiscard]] bool has_room() const { return count_ < receives_.size(); }
  void add(const Receive& receive) { receives_[count_++] = receive; }

  /// Gives them up in their order, apart from those that MPI may be freeing.
  template <class Take>
  void drain(const Take& take) {
    remove_if([&](const Receive& receive) {
      if (receive.in_call == nullptr) take(receive);
      return receive.in_call == nullptr;
    });
  }

  /// For the scope of a wait or a test.
  class Watch {
   public:
    Watch(ShortReceives& all, std::span<MPI_Request> handles) : all_(all), handles_(handles) {
      for (Receive& receive : std::span(all.receives_).first(all.count_)) {
        const auto found = std::ranges::find(handles, receive.request);
        if (found != handles.end() && receive.in_call == nullptr) receive.in_call = &*found;
      }
    }

    ~Watch() {
      all_.remove_if([&](Receive& receive) {
        // An error handler can wait within a wait.
        const std::less<> is_before;
        if (is_before(receive.in_call, handles_.data()) ||
            !is_before(receive.in_call, handles_.data() + handles_.size()) ||
            *std::exchange(receive.in_call, nullptr) != MPI_REQUEST_NULL) {
          return false;
        }
        ++receive.context->peer(receive.source).received.of(receive.tag);
        return true;
      });
    }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

   private:
    ShortReceives& all_;
    std::span<MPI_Request> handles_;
  };

 private:
  template <class Condition>
  void remove_if(const Condition& condition) {
    size_t kept = 0;
    for (Receive& receive : std::span(receives_).first(count_)) {
      if (!condition(receive)) receives_[kept++] = receive;
    }
    count_ = kept;
  }

  std::array<Receive, 32> receives_{};
  size_t count_ = 0;
};

}  // namespace venturi::dropin::messages
