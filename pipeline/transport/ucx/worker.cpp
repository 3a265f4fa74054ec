#include "pipeline/transport/ucx/worker.hpp"

#include <algorithm>

#include "pipeline/transport/net/interface.hpp"
#include "pipeline/transport/ucx/window.hpp"

namespace venturi {
namespace {

using Config = std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)>;

constexpr unsigned first_minor_for_rdma = 14;

/// NCCL's that say how to cross a fabric, and UCX's names for them.
constexpr std::array<std::pair<const char*, const char*>, 3> rdma_settings = {
    {{"NCCL_IB_GID_INDEX", "GID_INDEX"}, {"NCCL_IB_TC", "TRAFFIC_CLASS"}, {"NCCL_IB_SL", "SL"}}};

/// The user's transports, without those for GPUs: the proxies must never call CUDA. By default
/// shared memory is out too, since ranks that count as different hosts are to talk over the
/// network.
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

Config read_config(const UcxDevices& devices) {
  ucp_config_t* raw = nullptr;
  check_ucx(ucx().ucp_config_read(nullptr, nullptr, &raw), "ucp_config_read");
  Config config(raw, ucx().ucp_config_release);
  const auto set = [&](const std::string& name, const std::string& value) {
    check_ucx(ucx().ucp_config_modify(raw, name.c_str(), value.c_str()), "ucp_config_modify");
  };
  set("TLS", devices.transports);
  set("NET_DEVICES", devices.names);
  set("WARN_INVALID_CONFIG", "n");
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucx().ucp_get_version(&major, &minor, &release);
  if (devices.has_rdma && major == 1 && minor < first_minor_for_rdma) {
    throw Error(Status::system_error, "UCX ", major, '.', minor, " aborts on RDMA; 1.",
                first_minor_for_rdma, " or later is needed, or NCCL_IB_DISABLE=1 for TCP");
  }
  const auto of_transport = [&](const char* prefix) {
    return std::string(major == 1 && minor < 17 ? "" : prefix);
  };
  const NcclEnvironment nccl;
  for (const auto& [nccls, own] : rdma_settings) {
    if (devices.has_rdma && !nccl.text(nccls).empty() && nccl.number(nccls) >= 0 &&
        variable(concat("UCX_IB_", own).c_str()).empty())
      set(of_transport("IB_") + own, concat(nccl.number(nccls)));
  }
  const std::string tcp = of_transport("TCP_");
  // With the default of 8 KiB, TCP reaches about a third of its rate. UCX copies each segment once
  // more on arrival, so one should stay in a core's cache.
  if (!read_surroundings().sets_ucx_segments) {
    set(tcp + "TX_SEG_SIZE", "256K");
    set(tcp + "RX_SEG_SIZE", "256K");
  }
  set("RNDV_SEND_NBR_THRESH", concat(least_paced_bytes));  // See UcxConnection::send().
  // UCX's own threshold would have it copy frames of up to 200 KiB at both ends.
  if (devices.has_rdma && variable("UCX_RNDV_THRESH").empty()) set("RNDV_THRESH", "16K");
  // NCCL takes a bridge like any other interface. Later releases of UCX must be told to.
  if (major > 1 || minor >= 16) set(tcp + "BRIDGE_ENABLE", "y");
  if (devices.may_lead_nowhere) set(tcp + "CONN_NB", "y");
  return config;
}

}  // namespace

ucp_request_param_t on_host_memory(ucp_mem_h registration) {
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  parameters.memory_type = UCS_MEMORY_TYPE_HOST;
  parameters.memh = registration;
  if (registration != nullptr) parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
  return parameters;
}

UcxDevices ucx_devices(size_t interface, const std::optional<DeviceIdentity>& gpu) {
  const Surroundings surroundings = read_surroundings();
  UcxDevices devices{surroundings.ucx_devices, transports(surroundings.ucx_transports)};
  std::vector<std::string> ports = list_rdma_ports(surroundings);
  if (!devices.names.empty()) {
    devices.has_rdma = std::ranges::any_of(list_rdma_ports({}), [&](const std::string& port) {
      return devices.names == "all" || devices.names.find(port) != std::string::npos;
    });
    return devices;
  }
  if (gpu) ports = nearest_ports(ports, pci_place_of(gpu->pci_bus_id.data()));
  devices.has_rdma = !ports.empty();
  const std::vector<Interface> all = fastest_of(choose_interfaces(list_interfaces(), surroundings));
  // UCX does not know the labels of further addresses, such as eth0:1.
  const std::string& name = all[interface % all.size()].name;
  devices.names = name.substr(0, name.find(':'));
  for (const std::string& port : ports) devices.names += ',' + port;
  devices.may_lead_nowhere = all.size() > 1;
  return devices;
}

SharedLibrary open_libucp() {
  constexpr const char* usual = "libucp.so.0";
  const std::string named = variable("VENTURI_UCX_LIBRARY");
  return SharedLibrary(named.empty() || SharedLibrary::is_loaded(usual) ? usual : named.c_str());
}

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

UcxWorker::UcxWorker(const UcxDevices& devices) : has_rdma_(devices.has_rdma) {
  ucp_params_t features{};
  features.field_mask = UCP_PARAM_FIELD_FEATURES;
  features.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check_ucx(ucx().ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &features,
                                   read_config(devices).get(), &context),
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
  const bool fits = length <= address_.size();
  if (fits) std::memcpy(address_.data(), address, length);
  ucx().ucp_worker_release_address(worker, address);
  if (!fits) {
    throw Error(Status::system_error, "UCX has too many devices; name fewer in UCX_NET_DEVICES");
  }
}

UcxRegistration UcxWorker::register_memory(void* start, size_t bytes) const {
  if (!has_rdma_) return nullptr;
  ucp_mem_map_params_t region{};
  region.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
  region.address = start;
  region.length = bytes;
  region.memory_type = UCS_MEMORY_TYPE_HOST;
  ucp_mem_h handle = nullptr;
  check_ucx(
      ucx().ucp_mem_map(context_.get(), &region, &handle),
      "registering the rings for RDMA, which the limit on locked memory (ulimit -l) must allow,");
  return {handle, [context = context_.get()](ucp_mem_h own) { ucx().ucp_mem_unmap(context, own); }};
}

UcxRequest UcxWorker::receive(void* data, size_t capacity, ucp_tag_t tag,
                              ucp_mem_h registration) const {
  const ucp_request_param_t parameters = on_host_memory(registration);
  return UcxRequest(ucx().ucp_tag_recv_nbx(get(), data, capacity, tag, ~ucp_tag_t{0}, &parameters));
}

std::optional<size_t> UcxWorker::waiting_bytes(ucp_tag_t tag) const {
  ucp_tag_recv_info_t message{};
  if (ucx().ucp_tag_probe_nb(get(), tag, ~ucp_tag_t{0}, 0, &message) == nullptr) return {};
  return message.length;
}

void UcxWorker::discard_waiting(ucp_tag_t tag, ucp_tag_t mask) const {
  for (ucp_tag_recv_info_t message{};
       ucx().ucp_tag_probe_nb(get(), tag, mask, 0, &message) != nullptr;)
    static_cast<void>(receive(nullptr, 0, message.sender_tag));
}

}  // namespace venturi
