// UCX, found at run time, and owners of its objects.
#pragma once

#include <ucp/api/ucp.h>

#include <optional>

#include "base/shared_library.hpp"
#include "pipeline/transport/ucx/ucx.hpp"

namespace venturi {

/// A copy that the program has loaded comes before the one that VENTURI_UCX_LIBRARY names.
SharedLibrary open_libucp();

struct UcxLibrary {
  SharedLibrary library = open_libucp();
  VENTURI_IMPORT(ucp_cleanup);
  VENTURI_IMPORT(ucp_config_modify);
  VENTURI_IMPORT(ucp_config_read);
  VENTURI_IMPORT(ucp_config_release);
  VENTURI_IMPORT(ucp_ep_close_nbx);
  VENTURI_IMPORT(ucp_ep_create);
  VENTURI_IMPORT(ucp_get_version);
  VENTURI_IMPORT(ucp_init_version);
  VENTURI_IMPORT(ucp_mem_map);
  VENTURI_IMPORT(ucp_mem_unmap);
  VENTURI_IMPORT(ucp_request_cancel);
  VENTURI_IMPORT(ucp_request_check_status);
  VENTURI_IMPORT(ucp_request_free);
  VENTURI_IMPORT(ucp_tag_probe_nb);
  VENTURI_IMPORT(ucp_tag_recv_nbx);
  VENTURI_IMPORT(ucp_tag_send_sync_nbx);
  VENTURI_IMPORT(ucp_worker_arm);
  VENTURI_IMPORT(ucp_worker_create);
  VENTURI_IMPORT(ucp_worker_destroy);
  VENTURI_IMPORT(ucp_worker_get_address);
  VENTURI_IMPORT(ucp_worker_get_efd);
  VENTURI_IMPORT(ucp_worker_progress);
  VENTURI_IMPORT(ucp_worker_release_address);
  VENTURI_IMPORT(ucs_status_string);
};

const UcxLibrary& ucx();

void check_ucx(ucs_status_t status, const char* action);

/// What a non-blocking UCX call returned. Destroying it does not stop the transfer.
class UcxRequest {
 public:
  UcxRequest() = default;
  explicit UcxRequest(ucs_status_ptr_t result);

  [[nodiscard]] ucs_status_t status() const;
  [[nodiscard]] bool pending() const { return status() == UCS_INPROGRESS; }
  void cancel(ucp_worker_h worker) const;

 private:
  struct Free {
    // NOLINTNEXTLINE(bugprone-exception-escape): where there is a request, UCX is loaded.
    void operator()(void* request) const noexcept { ucx().ucp_request_free(request); }
  };
  std::unique_ptr<void, Free> request_;
  ucs_status_t immediate_ = UCS_OK;
};

/// Memory that a worker's NICs read and write as it is. It is null without RDMA.
using UcxRegistration = std::shared_ptr<ucp_mem>;

/// Told that memory is the host's, UCX does not ask CUDA about it.
ucp_request_param_t on_host_memory(ucp_mem_h registration = nullptr);

/// What a worker opens.
struct UcxDevices {
  std::string names;
  std::string transports;
  bool may_lead_nowhere = false;
  bool has_rdma = false;

  auto operator<=>(const UcxDevices&) const = default;
};

/// One of the data_interfaces() and the RDMA ports nearest the `gpu`, unless the user names others.
UcxDevices ucx_devices(size_t interface, const std::optional<DeviceIdentity>& gpu);

/// One thread at a time may use it.
class UcxWorker {
 public:
  explicit UcxWorker(const UcxDevices& devices);

  [[nodiscard]] const UcxAddress& address() const { return address_; }
  [[nodiscard]] ucp_worker_h get() const { return worker_.get(); }

  /// Readable when an armed worker has news.
  [[nodiscard]] int event_descriptor() const { return event_descriptor_; }

  /// It must end before the worker does.
  [[nodiscard]] UcxRegistration register_memory(void* start, size_t bytes) const;

  [[nodiscard]] UcxRequest receive(void* data, size_t capacity, ucp_tag_t tag,
                                   ucp_mem_h registration = nullptr) const;

  /// The size of the next message for which no receive is posted.
  [[nodiscard]] std::optional<size_t> waiting_bytes(ucp_tag_t tag) const;

  /// Drops the messages for which no receive is posted, and whose tag is `tag` in the bits of
  /// `mask`.
  void discard_waiting(ucp_tag_t tag, ucp_tag_t mask) const;

 private:
  std::unique_ptr<ucp_context, void (*)(ucp_context_h)> context_{nullptr, ucx().ucp_cleanup};
  std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> worker_{nullptr, ucx().ucp_worker_destroy};
  UcxAddress address_{};
  int event_descriptor_ = -1;
  bool has_rdma_;
};

}  // namespace venturi
