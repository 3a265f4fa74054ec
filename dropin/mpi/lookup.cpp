#include "dropin/mpi/lookup.hpp"

#include <dlfcn.h>
#include <link.h>

#include <vector>

namespace venturi::dropin {
namespace {

const link_map* map_at(const void* address) {
  Dl_info info{};
  void* map = nullptr;
  return dladdr1(address, &info, &map, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(map)
                                                             : nullptr;
}

bool is_ours(const void* address) {
  return map_at(address) == map_at(reinterpret_cast<const void*>(&map_at));
}

bool was_loaded_before(const void* one, const void* other) {
  const link_map* const later = map_at(other);
  for (const link_map* map = map_at(one); map != nullptr; map = map->l_next) {
    if (map->l_next == later) return true;
  }
  return false;
}

/// In a loaded library and those that it needs. If it is found, they stay loaded.
void* find_from(const std::string& library, const std::string& symbol) {
  void* const handle = library.empty() ? nullptr : dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* const found = dlsym(handle, symbol.c_str());
  if (found != nullptr && !is_ours(found)) return found;
  dlclose(handle);
  return nullptr;
}

/// A tail call hides its caller.
void* find_anywhere(const std::string& symbol) {
  std::vector<std::string> libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* names) {
        static_cast<std::vector<std::string>*>(names)->emplace_back(info->dlpi_name);
        return 0;
      },
      &libraries);
  for (const std::string& library : libraries) {
    if (void* const found = find_from(library, symbol)) return found;
  }
  return nullptr;
}

}  // namespace

std::string library_at(const void* address) {
  const link_map* const map = map_at(address);
  return map != nullptr ? map->l_name : "";
}

void* find_next(const std::string& symbol, const void* caller) {
  void* const global = dlsym(RTLD_NEXT, symbol.c_str());
  void* const local = find_from(library_at(caller), symbol);
  // The loader prefers a global one, but only if that was there when it bound the caller.
  if (local != nullptr && (global == nullptr || was_loaded_before(local, global))) return local;
  return global != nullptr ? global : find_anywhere(symbol);
}

void* own_export(const std::string& symbol) {
  static void* const own =
      dlopen(library_at(reinterpret_cast<const void*>(&map_at)).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return dlsym(own, symbol.c_str());
}

bool is_preceded(const std::string& symbol, const void* function) {
  const void* const first = dlsym(RTLD_DEFAULT, symbol.c_str());
  return first != nullptr && first != function;
}

bool is_shadowed(const std::string& symbol) {
  return !is_ours(dlsym(RTLD_DEFAULT, symbol.c_str()));
}

}  // namespace venturi::dropin
