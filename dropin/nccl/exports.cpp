#include "dropin/nccl/exports.hpp"

#include <link.h>

#include "dropin/nccl/stock.hpp"

namespace venturi::dropin {
namespace {

const link_map& object_of(const SharedLibrary& library) {
  link_map* object = nullptr;
  if (dlinfo(library.handle(), RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0)
    throw Error(Status::system_error, "cannot list NCCL's functions: ", dlerror());
  return *object;
}

/// The names of a loaded library's dynamic symbols, each with a zero after it.
std::string_view names_in(const SharedLibrary& library) {
  const char* start = nullptr;
  size_t bytes = 0;
  for (const ElfW(Dyn)* entry = object_of(library).l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) start = reinterpret_cast<const char*>(entry->d_un.d_ptr);
    if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
  }
  return {start, bytes};
}

const char* first_unknown_export() {
  Dl_info own{};
  dladdr(reinterpret_cast<const void*>(&first_unknown_export), &own);
  const SharedLibrary ours(own.dli_fname);
  const std::string_view names = names_in(nccl().library);
  // The linker stores a name as the end of a longer one where it can.
  for (size_t at = 0; (at = names.find("nccl", at)) != std::string_view::npos; ++at) {
    if (nccl().library.has(&names[at]) && !ours.has(&names[at])) return &names[at];
  }
  return nullptr;
}

}  // namespace

void check_that_exports_are_known() {
  static const char* const unknown = first_unknown_export();
  if (unknown == nullptr) return;
  throw Error(Status::invalid_usage, "this NCCL has ", unknown, ", which Venturi does not know");
}

/// The path of the program's NCCL, or null unless this library has all its functions. The symbol
/// also lets open_nccl() tell this library from NCCL.
extern "C" const char* venturiStandsInForNccl() noexcept {
  try {
    return first_unknown_export() == nullptr ? object_of(nccl().library).l_name : nullptr;
  } catch (...) {
    return nullptr;
  }
}

}  // namespace venturi::dropin
