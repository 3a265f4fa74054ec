#include "dropin/mpi/messages/requests.hpp"

namespace venturi::dropin::messages {

void Requests::close() {
  collect();
  for (const std::unique_ptr<Transfer>& orphan : orphans_) {
    if (orphan->native != MPI_REQUEST_NULL) PMPI_Request_free(&orphan->native);
  }
  PMPI_Grequest_complete(blocker_);
  PMPI_Request_free(&blocker_);
}

void Requests::add(MPI_Request handle, Handle kind, std::unique_ptr<Transfer> transfer) {
  table_.insert_or_assign(handle, Entry{kind, std::move(transfer)});
}

Transfer* Requests::find(MPI_Request handle) const {
  const auto found = table_.find(handle);
  return found != table_.end() ? found->second.transfer.get() : nullptr;
}

void Requests::let_go(MPI_Request* handle) {
  Entry entry = std::move(table_.extract(*handle).mapped());
  if (entry.kind != Handle::native) PMPI_Request_free(handle);
  *handle = MPI_REQUEST_NULL;
  orphans_.push_back(std::move(entry.transfer));
  if (orphans_.size() > 2 * orphans_left_) collect();
}

[[gnu::noinline]] void Requests::collect() {
  std::erase_if(orphans_, [](const std::unique_ptr<Transfer>& orphan) {
    MPI_Status unused{};
    if (!orphan->is_ready() || !peek(orphan->native, unused)) return false;
    PMPI_Request_free(&orphan->native);
    orphan->on_completion();
    return true;
  });
  orphans_left_ = orphans_.size();
}

[[gnu::noinline]] void Requests::Swap::take(std::span<MPI_Request> handles) {
  for (MPI_Request& handle : handles) {
    if (requests_.table_.empty()) break;
    // Out of the table, since MPI may give a handle that it frees to the next request.
    Table::node_type node = requests_.table_.extract(handle);
    if (!node) continue;
    Transfer& transfer = *node.mapped().transfer;
    const bool is_ready = transfer.is_ready();
    all_are_ready_ = all_are_ready_ && is_ready;
    handle = is_ready ? transfer.native : requests_.blocker_;
    taken_.emplace_back(&handle, std::move(node));
  }
}

[[gnu::noinline]] void Requests::Swap::restore() {
  for (auto& [handle, node] : taken_) {
    if (*handle != MPI_REQUEST_NULL) {
      *handle = node.key();
      requests_.table_.insert(std::move(node));
      continue;
    }
    const auto& [kind, transfer] = node.mapped();
    transfer->on_completion();
    if (kind != Handle::native) *handle = node.key();
    if (kind == Handle::token) PMPI_Request_free(handle);
  }
}

}  // namespace venturi::dropin::messages
