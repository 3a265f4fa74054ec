#include "dropin/mpi/imports.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <span>
#include <string_view>

namespace venturi::dropin {
namespace {

using Address = ElfW(Addr);

class LoadedObject {
 public:
  explicit LoadedObject(const dl_phdr_info& info) : info_(info) {
    for (const ElfW(Phdr) & header : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      const Address start = info.dlpi_addr + header.p_vaddr;
      if (header.p_type == PT_DYNAMIC) dynamic_ = reinterpret_cast<const ElfW(Dyn)*>(start);
      if (header.p_type == PT_GNU_RELRO) read_only_ = {start, start + header.p_memsz};
    }
  }

  /// In a segment that has all the `flags`.
  [[nodiscard]] bool holds(Address address, ElfW(Word) flags = 0) const {
    return std::ranges::any_of(
        std::span(info_.dlpi_phdr, info_.dlpi_phnum), [&](const auto& header) {
          return header.p_type == PT_LOAD && (header.p_flags & flags) == flags &&
                 address - info_.dlpi_addr - header.p_vaddr < header.p_memsz;
        });
  }

  void add_imports(std::vector<Import>& imports) const {
    const std::string_view names(table<char>(DT_STRTAB), value(DT_STRSZ));
    if (names.find("MPI_") == std::string_view::npos) return;
    for (const auto& [where, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
      const std::span all(table<ElfW(Rela)>(where), value(size) / sizeof(ElfW(Rela)));
      for (const ElfW(Rela) & relocation : all) {
        const ElfW(Sym)& symbol = table<ElfW(Sym)>(DT_SYMTAB)[ELF64_R_SYM(relocation.r_info)];
        const std::string_view name = &names[symbol.st_name];
        if (symbol.st_shndx != SHN_UNDEF ||
            !(name.starts_with("MPI_") || name.starts_with("PMPI_")))
          continue;
        const Address slot = info_.dlpi_addr + relocation.r_offset;
        // The loader protects only the whole pages.
        const bool is_read_only = slot >= read_only_.first && slot < page_of(read_only_.second);
        imports.push_back({info_.dlpi_name, std::string(name),
                           holds(slot, PF_W) ? reinterpret_cast<void**>(slot) : nullptr,
                           is_read_only, where == DT_JMPREL});
      }
    }
  }

  static Address page_of(Address address) {
    return address & ~static_cast<Address>(getpagesize() - 1);
  }

 private:
  [[nodiscard]] Address value(int tag) const {
    for (const ElfW(Dyn)* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_ptr;
    }
    return 0;
  }

  /// The loader relocates these entries only where it can write to them.
  template <class Element>
  [[nodiscard]] const Element* table(int tag) const {
    const Address address = value(tag);
    return reinterpret_cast<const Element*>(address < info_.dlpi_addr ? address + info_.dlpi_addr
                                                                      : address);
  }

  const dl_phdr_info& info_;
  const ElfW(Dyn) * dynamic_ = nullptr;
  std::pair<Address, Address> read_only_;
};

struct Search {
  unsigned long long loads = 0;
  unsigned long long loads_now = 0;
  std::set<std::pair<Address, std::string>> seen;
  std::vector<Import> found;
};

}  // namespace

bool Import::redirect(void* function) const {
  if (slot == nullptr) return false;
  static std::mutex mutex;  // Slots share pages.
  const std::lock_guard lock(mutex);
  void* const page =
      reinterpret_cast<void*>(LoadedObject::page_of(reinterpret_cast<Address>(slot)));
  if (is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return false;
  *slot = function;
  if (is_read_only) mprotect(page, 1, PROT_READ);
  return true;
}

std::vector<Import> mpi_imports_at(const void* address) {
  std::pair<Address, std::vector<Import>> search(reinterpret_cast<Address>(address), {});
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* state) {
        auto& [wanted, found] = *static_cast<decltype(search)*>(state);
        const LoadedObject object(*info);
        if (!object.holds(wanted)) return 0;
        object.add_imports(found);
        return 1;
      },
      &search);
  return std::move(search.second);
}

std::vector<Import> new_mpi_imports() {
  static auto* const search = new Search;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void*) {
        search->loads_now = info->dlpi_adds;
        if (search->loads_now == search->loads) return 1;
        if (search->seen.emplace(info->dlpi_addr, info->dlpi_name).second)
          LoadedObject(*info).add_imports(search->found);
        return 0;
      },
      nullptr);
  search->loads = search->loads_now;
  return std::move(search->found);
}

}  // namespace venturi::dropin
