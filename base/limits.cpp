#include "base/limits.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <fstream>
#include <future>
#include <vector>

#include "base/error.hpp"
#include "base/portable.hpp"

namespace venturi {
namespace {

/// Gives this thread a table of its own, without these. Older C libraries lack close_range().
void unshare_and_close([[maybe_unused]] unsigned first, [[maybe_unused]] unsigned last) {
#ifdef SYS_close_range
  constexpr unsigned close_range_unshare = 2;
  syscall(SYS_close_range, first, last, close_range_unshare);
#endif
}

rlim_t largest_file_bytes() {
  rlimit size{};
  return getrlimit(RLIMIT_FSIZE, &size) == 0 ? size.rlim_cur : RLIM_INFINITY;
}

}  // namespace

bool may_write_file_of(size_t bytes) { return bytes <= largest_file_bytes(); }

void require_descriptors(size_t count, const std::string& purpose) {
  std::vector<Descriptor> held;
  while (held.size() < count) {
    if (held.emplace_back(eventfd(0, EFD_CLOEXEC))) continue;
    throw_errno(
        concat(purpose, " takes ", count, " descriptors, and ", held.size() - 1, " can be had"));
  }
}

// The mapping has no pages, but the system weighs it against the limit and the process's rights.
void require_lockable_memory(size_t bytes, const std::string& purpose) {
  size_t pinned_kib = 0;
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "VmPin:") status >> pinned_kib;
  }
  const size_t total = bytes + pinned_kib * kib;
  void* const probe =
      mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
  if (probe == MAP_FAILED) {
    throw Error(Status::system_error, purpose,
                " needs a limit on locked memory (ulimit -l) of at least ", total / mib, " MiB");
  }
  munmap(probe, total);
}

void run_with_own_descriptors(const std::function<void()>& step, int kept) {
  std::async(std::launch::async, [&] {
    unshare_and_close(static_cast<unsigned>(kept + 1), ~0U);
    if (kept > 0) unshare_and_close(0, static_cast<unsigned>(kept - 1));
    step();
  }).get();
}

Descriptor make_memory_file(const char* name, size_t bytes) {
  const std::string action = concat("allocating ", bytes, " bytes of shared memory");
  if (!may_write_file_of(bytes)) {
    throw Error(Status::system_error, action,
                ": File too large (the limit on file size, ulimit -f, is ", largest_file_bytes(),
                " bytes)");
  }
  Descriptor file(memfd_create(name, MFD_CLOEXEC));
  // Allocating now turns a shortage into an error, where touching a page later would be a signal.
  if (!file || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 ||
      fallocate(file.get(), 0, 0, static_cast<off_t>(bytes)) != 0) {
    throw_errno(action);
  }
  return file;
}

}  // namespace venturi
