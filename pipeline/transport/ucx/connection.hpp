// A worker's connection to another, which all communicators of their two processes share.
#pragma once

#include "pipeline/transport/ucx/worker.hpp"

namespace venturi {

/// The tag of a connection's first message. No communicator has the number 0.
inline constexpr ucp_tag_t greeting_tag = 0;

/// UCX keeps its address, so it cannot move. It is closed only once it has broken, or with its
/// worker: the other end may be about to use it for a new communicator.
class UcxConnection {
 public:
  /// Starts to connect.
  UcxConnection(const UcxWorker& worker, const UcxAddress& address);
  UcxConnection(const UcxConnection&) = delete;
  UcxConnection& operator=(const UcxConnection&) = delete;

  [[nodiscard]] const UcxAddress& address() const { return address_; }

  /// Whether the other end has answered. Throws if it cannot be reached.
  [[nodiscard]] bool is_up() const;
  [[nodiscard]] bool is_broken() const { return status_ != UCS_OK; }

  /// Completes once the peer has matched it, so that nothing piles up inside the peer's UCX. The
  /// connection must not be broken. A message that is `paced` waits for its receive from
  /// least_paced_bytes on, and any other from UCX's own threshold, which is higher.
  [[nodiscard]] UcxRequest send(const void* data, size_t bytes, ucp_tag_t tag, bool paced = false,
                                ucp_mem_h registration = nullptr) const;

  /// Ends all transfers, and with `flush` first delivers what it holds. They are over once
  /// is_closed() is true, for which the worker must progress.
  void close(bool flush);
  [[nodiscard]] bool is_closed() const;

 private:
  UcxAddress address_;
  ucp_ep_h endpoint_ = nullptr;
  ucs_status_t status_ = UCS_OK;
  UcxRequest greeting_;
  UcxRequest closing_;
};

}  // namespace venturi
