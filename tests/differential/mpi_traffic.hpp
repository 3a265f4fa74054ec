// What else a program has going while it is in a collective.
#pragma once

#include <chrono>
#include <thread>

#include "tests/differential/mpi_step.hpp"

namespace venturi::test {

class Traffic {
 public:
  Traffic(Dice& dice, const Place& place)
      : place_(place),
        kind_(static_cast<Kind>(std::min(dice.below(10), int{none}))),
        sender_(dice.below(place.ranks)),
        receiver_((sender_ + 1) % place.ranks),
        message_(dice.one_in(2) ? 8 : 200 * kib, static_cast<u8>(place.rank)) {
    if (place.between_groups || place.ranks == 1) kind_ = none;
  }

  [[nodiscard]] const char* name() const {
    return std::array{"a late rank", "a send that needs progress", "a wildcard receive",
                      "a pending barrier", "no traffic"}[kind_];
  }

  void before() {
    if (kind_ == late && place_.rank == sender_)
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (kind_ == barrier) MPI_Ibarrier(place_.comm, &request_);
    if ((kind_ == early_send || kind_ == wildcard) && place_.rank == receiver_) {
      MPI_Irecv(message_.data(), bytes(), MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, place_.comm,
                &request_);
    }
    if (kind_ == early_send) send();
  }

  /// Says what arrived.
  std::string after() {
    if (kind_ == wildcard) send();
    MPI_Status status{};
    const bool receives = request_ != MPI_REQUEST_NULL && kind_ != barrier;
    MPI_Wait(&request_, &status);
    // Or a later step's message could be the one that the wildcard takes.
    if (kind_ == early_send || kind_ == wildcard) MPI_Barrier(place_.comm);
    return receives ? concat(status.MPI_SOURCE, '/', status.MPI_TAG, '/', +message_.back()) : "-";
  }

 private:
  enum Kind : u8 { late, early_send, wildcard, barrier, none };

  [[nodiscard]] int bytes() const { return static_cast<int>(message_.size()); }

  void send() {
    if (place_.rank == sender_)
      MPI_Ssend(message_.data(), bytes(), MPI_BYTE, receiver_, 77, place_.comm);
  }

  const Place& place_;
  Kind kind_;
  int sender_;
  int receiver_;
  std::vector<u8> message_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace venturi::test
