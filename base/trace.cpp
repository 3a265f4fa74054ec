#include "base/trace.hpp"

#if VENTURI_WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

namespace venturi::trace {

#if VENTURI_WITH_NVTX
namespace {

nvtxDomainHandle_t domain() {
  static nvtxDomainRegistration_st* const handle = nvtxDomainCreateA("Venturi");
  return handle;
}

}  // namespace

Range::Range(const char* name) {
  nvtxEventAttributes_t attributes{.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message = {.ascii = name}};
  id_.reset(same_bits<void*>(nvtxDomainRangeStartEx(domain(), &attributes)));
}

void Range::End::operator()(void* id) const noexcept {
  nvtxDomainRangeEnd(domain(), same_bits<nvtxRangeId_t>(id));
}
#else
Range::Range(const char* /*name*/) {}

void Range::End::operator()(void* /*id*/) const noexcept {}
#endif

}  // namespace venturi::trace
