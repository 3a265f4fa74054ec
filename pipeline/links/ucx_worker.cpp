#include "pipeline/links/ucx_worker.hpp"

#include "pipeline/links/interface.hpp"

namespace venturi {
namespace {

using Config = std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)>;

/// The user's transports, without those for GPUs: the mover must never call CUDA. By default shared
/// memory is out too, since ranks that count as different hosts are to talk over the network.
std::string transports(const std::string& asked) {
  const std::string for_gpus = "cuda,cuda_copy,cuda_ipc,gdr_copy,rocm";
  if (asked.empty() || asked == "all") return "^sm,self," + for_gpus;
  if (asked.starts_with('^')) return asked + ',' + for_gpus;
  std::string kept;
  std::istringstream names(asked);
  for (std::string name; std::getline(names, name, ',');) {
    if (!name.starts_with("cuda") && !name.starts_with("gdr") && !name.starts_with("rocm")) {
      kept += concat(kept.empty() ? "" : ",", name);
    }
  }
  return kept;
}

Config read_config() {
  ucp_config_t* raw = nullptr;
  check_ucx(ucx().ucp_config_read(nullptr, nullptr, &raw), "ucp_config_read");
  Config config(raw, ucx().ucp_config_release);
  const auto set = [&](const std::string& name, const std::string& value) {
    check_ucx(ucx().ucp_config_modify(raw, name.c_str(), value.c_str()), "ucp_config_modify");
  };
  const Surroundings surroundings = read_surroundings();
  set("TLS", transports(surroundings.ucx_transports));
  set("WARN_INVALID_CONFIG", "n");
  if (surroundings.ucx_devices.empty()) {
    const std::vector<Interface> interfaces = list_interfaces();
    std::string devices = choose_interface(interfaces, surroundings.socket_interfaces).name;
    for (const std::string& port : list_rdma_ports(surroundings)) devices += ',' + port;
    set("NET_DEVICES", devices);
  }
  // With the default of 8 KiB, TCP reaches about a third of its rate. UCX copies each segment once
  // more on arrival, so one should stay in a core's cache.
  if (!surroundings.sets_ucx_segments) {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    ucx().ucp_get_version(&major, &minor, &release);
    const std::string prefix = major == 1 && minor < 17 ? "" : "TCP_";
    set(prefix + "TX_SEG_SIZE", "256K");
    set(prefix + "RX_SEG_SIZE", "256K");
  }
  return config;
}

/// Told that memory is the host's, UCX does not ask CUDA about it.
ucp_request_param_t on_host_memory() {
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  parameters.memory_type = UCS_MEMORY_TYPE_HOST;
  return parameters;
}

}  // namespace

const UcxLibrary& ucx() {
  static const auto* const functions = new UcxLibrary;
  return *functions;
}

void check_ucx(ucs_status_t status, const char* action) {
  if (status == UCS_OK) return;
  throw Error(Status::system_error, action, " failed: ", ucx().ucs_status_string(status));
}

UcxRequest::UcxRequest(ucs_status_ptr_t result) {
  if (UCS_PTR_IS_PTR(result)) {
    request_.reset(result);
  } else {
    immediate_ = UCS_PTR_STATUS(result);
  }
}

ucs_status_t UcxRequest::status() const {
  return request_ ? ucx().ucp_request_check_status(request_.get()) : immediate_;
}

void UcxRequest::cancel(ucp_worker_h worker) const {
  if (pending()) ucx().ucp_request_cancel(worker, request_.get());
}

OpenUcxWorker::OpenUcxWorker() {
  ucp_params_t features{};
  features.field_mask = UCP_PARAM_FIELD_FEATURES;
  features.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check_ucx(ucx().ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &features, read_config().get(),
                                   &context),
            "starting UCX");
  context_.reset(context);

  ucp_worker_params_t threading{};
  threading.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  threading.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check_ucx(ucx().ucp_worker_create(context, &threading, &worker), "ucp_worker_create");
  worker_.reset(worker);
  check_ucx(ucx().ucp_worker_get_efd(worker, &event_descriptor_), "ucp_worker_get_efd");

  ucp_address_t* address = nullptr;
  size_t length = 0;
  check_ucx(ucx().ucp_worker_get_address(worker, &address, &length), "ucp_worker_get_address");
  const bool fits = length <= address_.bytes.size();
  if (fits) std::memcpy(address_.bytes.data(), address, length);
  ucx().ucp_worker_release_address(worker, address);
  if (!fits) {
    throw Error(Status::system_error, "UCX has too many devices; name fewer in UCX_NET_DEVICES");
  }
}

UcxRequest OpenUcxWorker::send(ucp_ep_h endpoint, const void* data, size_t bytes, ucp_tag_t tag) {
  const ucp_request_param_t parameters = on_host_memory();
  return UcxRequest(ucx().ucp_tag_send_sync_nbx(endpoint, data, bytes, tag, &parameters));
}

UcxRequest OpenUcxWorker::receive(void* data, size_t capacity, ucp_tag_t tag) const {
  const ucp_request_param_t parameters = on_host_memory();
  return UcxRequest(ucx().ucp_tag_recv_nbx(get(), data, capacity, tag, ~ucp_tag_t{0}, &parameters));
}

std::optional<size_t> OpenUcxWorker::waiting_bytes(ucp_tag_t tag) const {
  ucp_tag_recv_info_t message{};
  if (ucx().ucp_tag_probe_nb(get(), tag, ~ucp_tag_t{0}, 0, &message) == nullptr) return {};
  return message.length;
}

void OpenUcxWorker::discard_waiting() const {
  for (ucp_tag_recv_info_t message{}; ucx().ucp_tag_probe_nb(get(), 0, 0, 0, &message) != nullptr;)
    static_cast<void>(receive(nullptr, 0, message.sender_tag));
}

UcxWorkers open_ucx(size_t stripes) {
  UcxWorkers workers(stripes);
  for (UcxStripe& stripe : workers) {
    stripe.sender = std::make_unique<OpenUcxWorker>();
    stripe.receiver = std::make_unique<OpenUcxWorker>();
  }
  return workers;
}

}  // namespace venturi
