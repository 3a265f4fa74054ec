// The program's requests that we have a part in. MPI's own waits and tests complete them all, so
// statuses, indices and errors are MPI's: for the call, each handle is swapped for one of MPI's.
#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "dropin/mpi/messages/stock.hpp"

namespace venturi::dropin::messages {

/// A send or a receive, from its start until the program has completed it.
class Transfer {
 public:
  Transfer() = default;
  virtual ~Transfer() = default;
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  /// Whether our part is over, so that `native` is complete when the transfer is.
  virtual bool is_ready() = 0;

  /// Gives it to MPI, unless the ranks have agreed on it. Returns whether MPI has it.
  virtual bool leave_to_mpi() = 0;

  /// The program has cancelled it, or let go of its handle.
  virtual void on_giving_up() {}
  virtual void on_completion() {}

  /// Whether its peer must finish it before the program lets go of its handle.
  [[nodiscard]] virtual bool must_be_awaited() const { return false; }

  MPI_Request native = MPI_REQUEST_NULL;
};

class Requests {
 public:
  /// What the program's handle is.
  enum class Handle : u8 {
    native,
    token,       ///< A persistent request that is never started, and ends with the transfer.
    persistent,  ///< The same, but the program's own.
  };

  Requests() : blocker_(start_request({})) {}
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;

  void close();

  void add(MPI_Request handle, Handle kind, std::unique_ptr<Transfer> transfer);
  [[nodiscard]] Transfer* find(MPI_Request handle) const;

  /// As MPI_Request_free(), for one that find() knows.
  void let_go(MPI_Request* handle);

  /// Ends what was let go, once it is complete.
  void collect();
  [[nodiscard]] bool has_orphans() const { return !orphans_.empty(); }

  /// For a scope, `handles` are what MPI's waits and tests can take. One that is not ready is a
  /// request that never completes.
  class Swap;

  /// If so, an error handler of the program's is running, and MPI may have freed some requests.
  [[nodiscard]] bool is_swapped() const { return swaps_ > 0; }

 private:
  struct Entry {
    Handle kind;
    std::unique_ptr<Transfer> transfer;
  };
  using Table = std::unordered_map<MPI_Request, Entry>;
  using Taken = std::vector<std::pair<MPI_Request*, Table::node_type>>;

  MPI_Request blocker_;
  Table table_;
  std::vector<std::unique_ptr<Transfer>> orphans_;
  size_t orphans_left_ = 0;  ///< By the last collection.
  int swaps_ = 0;
};

class Requests::Swap {
 public:
  Swap(Requests& requests, std::span<MPI_Request> handles) : requests_(requests) {
    ++requests.swaps_;
    if (!requests.table_.empty()) take(handles);
  }
  ~Swap() {
    if (!taken_.empty()) restore();
    --requests_.swaps_;
  }
  Swap(const Swap&) = delete;
  Swap& operator=(const Swap&) = delete;

  [[nodiscard]] bool all_are_ready() const { return all_are_ready_; }

 private:
  void take(std::span<MPI_Request> handles);
  void restore();

  Requests& requests_;
  Taken taken_;
  bool all_are_ready_ = true;
};

}  // namespace venturi::dropin::messages
