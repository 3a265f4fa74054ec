// A profiler for NVTX_INJECTION64_PATH, which prints the name of each range of ours as it ends.
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <string>

namespace {

auto* const our_domain = reinterpret_cast<nvtxDomainHandle_t>(new char);

nvtxDomainHandle_t create_domain(const char* name) {
  return std::string(name) == "Venturi" ? our_domain : nullptr;
}

nvtxRangeId_t start_range(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* attributes) {
  return domain == our_domain ? reinterpret_cast<nvtxRangeId_t>(attributes->message.ascii) : 0;
}

void end_range(nvtxDomainHandle_t domain, nvtxRangeId_t id) {
  if (domain == our_domain) std::printf("range: %s\n", reinterpret_cast<const char*>(id));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create_domain);
  *table[NVTX_CBID_CORE2_DomainRangeStartEx] = reinterpret_cast<NvtxFunctionPointer>(start_range);
  *table[NVTX_CBID_CORE2_DomainRangeEnd] = reinterpret_cast<NvtxFunctionPointer>(end_range);
  return 1;
}
