// What a process under `venturi run` does as it ends.
#include <link.h>

#include <string_view>

#include "dropin/tally.hpp"

namespace venturi::dropin {
namespace {

int note_if_stock(dl_phdr_info* object, size_t /*size*/, void* /*unused*/) {
  const std::string_view path = object->dlpi_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const auto note = [](Library library) {
    own_figures().peaks.is_loaded.at(static_cast<size_t>(library)).raise_to(1);
  };
  if (name.starts_with("libnccl.so")) note(Library::nccl);
  if (name.starts_with("libmpi.so") || name.starts_with("libmpich.so")) note(Library::mpi);
  return 0;
}

/// The summary comes before the program's end, and so before a shell's prompt.
[[gnu::destructor]] void at_exit() {
  dl_iterate_phdr(note_if_stock, nullptr);
  await_summary();
}

}  // namespace
}  // namespace venturi::dropin
