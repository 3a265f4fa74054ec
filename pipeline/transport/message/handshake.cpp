#include "pipeline/transport/message/handshake.hpp"

namespace venturi {

Handshake::Queue Handshake::queue_of(OperationKind kind) {
  if (kind == OperationKind::send) return Queue::sends;
  return kind == OperationKind::recv ? Queue::receives : Queue::collectives;
}

void Handshake::begin(std::span<const Operation> operations, MessageLink& link) {
  operations_ = operations;
  states_.assign(operations.size(), {});
  refusal_.clear();
  for (size_t index = 0; index < operations.size(); ++index) {
    const Operation& operation = operations[index];
    for (int peer = 0; peer < ranks_; ++peer) {
      if (peer == rank_ || !operation.involves(peer)) continue;
      link.announce(peer, operation.signature);
      ++awaited_;
      ++states_[index].missing;
      meetings_[{peer, queue_of(operation.signature.kind)}].ours.push_back(index);
    }
    if (states_[index].missing == 0) decided_.push_back(index);
  }
  for (auto& [key, meeting] : meetings_) match(key.first, meeting);
}

void Handshake::on_signature(int peer, const Signature& signature) {
  Meeting& meeting = meetings_[{peer, queue_of(signature.counterpart())}];
  meeting.theirs.push_back(signature);
  match(peer, meeting);
}

void Handshake::match(int peer, Meeting& meeting) {
  for (; !meeting.ours.empty() && !meeting.theirs.empty(); --awaited_) {
    const size_t index = meeting.ours.front();
    State& state = states_[index];
    const Signature& ours = operations_[index].signature;
    const Signature& theirs = meeting.theirs.front();
    if (std::memcmp(&ours, &theirs, sizeof(Signature)) != 0) state.theirs[peer] = theirs;
    if (!ours.agrees_with(theirs)) {
      state.refused = true;
      if (refusal_.empty()) refusal_ = describe_mismatch(rank_, ours, peer, theirs);
    }
    if (--state.missing == 0) decided_.push_back(index);
    meeting.ours.pop_front();
    meeting.theirs.pop_front();
  }
}

Handshake::Verdict Handshake::verdict(size_t operation) const {
  const State& state = states_[operation];
  if (state.missing > 0) return Verdict::pending;
  return state.refused ? Verdict::refused : Verdict::agreed;
}

std::optional<size_t> Handshake::awaited_from(int peer) const {
  for (const Queue queue : {Queue::sends, Queue::receives, Queue::collectives}) {
    const auto found = meetings_.find({peer, queue});
    if (found != meetings_.end() && !found->second.ours.empty()) return found->second.ours.front();
  }
  return std::nullopt;
}

}  // namespace venturi
