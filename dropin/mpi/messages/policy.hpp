// Which messages are offered, and for how long. The sender alone decides that.
#pragma once

#include "codec/job.hpp"
#include "comm/routing/tuning.hpp"
#include "dropin/mpi/job.hpp"

namespace venturi::dropin::messages {

/// No smaller message is offered, and no smaller receive looks for an offer.
inline constexpr u64 least_offered_bytes = tuning::hand_over_between_hosts;

class Policy {
 public:
  /// It borrows the job. Without one it cannot judge. Until follow(), it offers all that it can.
  Policy(const Job* job, const Options& options);

  /// Of a trial on host buffers.
  void follow(const Verdict& verdict);
  void note_rate(double link_gbps);

  /// Compressed, if some ranks of the job could exchange a message that is offered.
  [[nodiscard]] Outcome best_outcome() const;

  /// Whether only a trial can tell that for host buffers.
  [[nodiscard]] bool needs_trial() const;

  /// For a plain array. `peer` is a rank in the job, here and below.
  [[nodiscard]] Outcome judge(int peer, bool on_device, u64 bytes) const;

  /// Whether it offers even to a peer that seldom accepts.
  [[nodiscard]] bool insists() const { return insists_; }

  /// Whether a call that does not wait may keep its message from MPI.
  [[nodiscard]] bool holds_requests() const { return holds_requests_; }

  /// The seconds for which an offer waits for a receiver that is late, and for one that may be
  /// unable to answer.
  [[nodiscard]] double long_patience(u64 bytes) const;
  [[nodiscard]] double short_patience(u64 bytes) const;

  [[nodiscard]] u64 chunk_bytes(u64 bytes, bool on_device) const;

  /// The schemes that keep up with the link.
  [[nodiscard]] codec::Allowed allowed(bool is_decoded_on_device) const;

 private:
  [[nodiscard]] Circumstances circumstances_of(std::span<const int> ranks) const;
  [[nodiscard]] std::vector<int> all_ranks() const;

  const Job* job_;
  Options options_;
  int rank_ = 0;
  Verdict verdict_{};
  double rate_;  ///< In GB/s.
  bool insists_ = true;
  bool holds_requests_ = true;
};

}  // namespace venturi::dropin::messages
