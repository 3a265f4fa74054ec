#include "pipeline/transport/ucx/connection.hpp"

#include <utility>

namespace venturi {
namespace {

constexpr const char* reaching = "reaching a peer by UCX";

}  // namespace

UcxConnection::UcxConnection(const UcxWorker& worker, const UcxAddress& address)
    : address_(address) {
  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER;
  parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
  parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  parameters.err_handler = {[](void* self, ucp_ep_h, ucs_status_t status) {
                              static_cast<UcxConnection*>(self)->status_ = status;
                            },
                            this};
  check_ucx(ucx().ucp_ep_create(worker.get(), &parameters, &endpoint_), reaching);
  greeting_ = send(this, 0, greeting_tag);
}

bool UcxConnection::is_up() const {
  check_ucx(status_, reaching);
  if (greeting_.pending()) return false;
  check_ucx(greeting_.status(), reaching);
  return true;
}

UcxRequest UcxConnection::send(const void* data, size_t bytes, ucp_tag_t tag, bool paced,
                               ucp_mem_h registration) const {
  ucp_request_param_t parameters = on_host_memory(registration);
  // The flag selects the worker's second threshold for the rendezvous.
  if (paced) parameters.op_attr_mask |= UCP_OP_ATTR_FLAG_FAST_CMPL;
  return UcxRequest(ucx().ucp_tag_send_sync_nbx(endpoint_, data, bytes, tag, &parameters));
}

void UcxConnection::close(bool flush) {
  if (endpoint_ == nullptr) return;
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = flush && !is_broken() && !greeting_.pending() ? 0 : UCP_EP_CLOSE_FLAG_FORCE;
  closing_ = UcxRequest(ucx().ucp_ep_close_nbx(std::exchange(endpoint_, nullptr), &parameters));
}

bool UcxConnection::is_closed() const {
  return endpoint_ == nullptr && !closing_.pending() && !greeting_.pending();
}

}  // namespace venturi
