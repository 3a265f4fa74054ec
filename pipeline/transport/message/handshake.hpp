// Compares the signatures of a group's operations with those of the other ranks.
//
// Every rank of an operation sees all its signatures, so all refuse it or none does. A refused
// operation moves nothing, and the communicator stays usable.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "pipeline/transport/message/link.hpp"

namespace venturi {

class Handshake {
 public:
  enum class Verdict : u8 { pending, agreed, refused };

  Handshake(int rank, int ranks) : rank_(rank), ranks_(ranks) {}

  /// Announces the operations, which must outlive their verdicts.
  void begin(std::span<const Operation> operations, MessageLink& link);

  /// Also takes signatures of operations that this rank has yet to begin.
  void on_signature(int peer, const Signature& signature);

  [[nodiscard]] Verdict verdict(size_t operation) const;
  [[nodiscard]] bool finished() const { return awaited_ == 0; }

  /// The operations that have got their verdicts since the last call.
  std::vector<size_t> take_decided() { return std::exchange(decided_, {}); }

  /// What `peer` announced for an operation that was agreed.
  [[nodiscard]] const Signature& signature_of(int peer, size_t operation) const {
    const std::map<int, Signature>& theirs = states_[operation].theirs;
    return theirs.contains(peer) ? theirs.at(peer) : operations_[operation].signature;
  }

  /// The first operation for which `peer`'s signature is still missing.
  [[nodiscard]] std::optional<size_t> awaited_from(int peer) const;

  /// Why the first refused operation was refused, or nothing.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  /// Sends, receives and collectives each meet their counterparts first in, first out.
  enum class Queue : u8 { sends, receives, collectives };

  struct Meeting {
    std::deque<size_t> ours;
    std::deque<Signature> theirs;
  };

  struct State {
    size_t missing = 0;
    bool refused = false;
    std::map<int, Signature> theirs;  ///< Those that are not the same as ours.
  };

  static Queue queue_of(OperationKind kind);
  void match(int peer, Meeting& meeting);

  int rank_;
  int ranks_;
  std::map<std::pair<int, Queue>, Meeting> meetings_;
  std::span<const Operation> operations_;
  std::vector<State> states_;
  std::vector<size_t> decided_;
  size_t awaited_ = 0;
  std::string refusal_;
};

}  // namespace venturi
