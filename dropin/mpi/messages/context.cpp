#include "dropin/mpi/messages/context.hpp"

#include <string_view>

namespace venturi::dropin::messages {
namespace {

template <class Numbers>
u64 hash_of(const Numbers& numbers) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(numbers[0])});
}

}  // namespace

bool Counts::lag(const Counts& sent, int tag) const {
  const auto lags_at = [&](size_t at) {
    return static_cast<int>(sent.by_remainder[at] - by_remainder[at]) > 0;
  };
  if (tag != MPI_ANY_TAG) return lags_at(static_cast<size_t>(tag) % by_remainder.size());
  for (size_t at = 0; at < by_remainder.size(); ++at) {
    if (lags_at(at)) return true;
  }
  return false;
}

[[gnu::noinline]] Context::Peer& Context::add_peer(size_t rank) {
  peers_.resize(ranks.size());
  return *(peers_[rank] = std::make_unique<Peer>());
}

void Contexts::add(MPI_Comm comm, u64 id, std::vector<int> ranks) {
  by_id_[id] = by_comm_[comm] = std::make_shared<Context>(id, comm, std::move(ranks));
}

void Contexts::add_child(Context& parent, MPI_Comm child, std::vector<int> ranks, int tag) {
  if (ranks.size() == 1) return;
  const u64 kind = hash_of(std::array{hash_of(ranks), static_cast<u64>(tag)});
  add(child, hash_of(std::array{parent.id, kind, parent.children[kind]++}), std::move(ranks));
}

void Contexts::remove(Context& context) {
  // Another thread may have got the handle for a new communicator by now.
  if (of(context.comm).get() == &context) by_comm_.erase(context.comm);
  latest_ = nullptr;
  context.comm = MPI_COMM_NULL;
  by_id_.erase(context.id);
}

[[gnu::noinline]] const std::shared_ptr<Context>& Contexts::find(MPI_Comm comm) {
  const auto found = by_comm_.find(comm);
  return found != by_comm_.end() ? *(latest_ = &found->second) : none_;
}

std::shared_ptr<Context> Contexts::with_id(u64 id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

}  // namespace venturi::dropin::messages
