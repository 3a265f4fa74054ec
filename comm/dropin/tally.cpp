#include "comm/dropin/tally.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "base/error.hpp"
#include "base/options.hpp"

namespace venturi::dropin {
namespace {

Tally* map(const Descriptor& file) {
  void* start = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return start == MAP_FAILED ? nullptr : static_cast<Tally*>(start);
}

/// A launcher may have carried the variable to another machine.
Tally* attach(const std::string& name) {
  u64 key = 0;
  std::string path;
  std::istringstream(name) >> key >> path;
  std::error_code unknown;
  if (std::filesystem::file_size(path, unknown) != sizeof(Tally)) return nullptr;
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  u64 found = 0;
  if (!file || pread(file.get(), &found, sizeof(found), 0) != sizeof(found) || found != key)
    return nullptr;
  return map(file);
}

}  // namespace

Tally& tally() {
  static Tally unread{};
  static Tally* const shared = attach(read_surroundings().tally);
  return shared != nullptr ? *shared : unread;
}

SharedTally make_shared_tally() {
  SharedTally made{Descriptor(memfd_create("venturi-tally", MFD_CLOEXEC))};
  if (made.file && ftruncate(made.file.get(), sizeof(Tally)) == 0) made.counts = map(made.file);
  if (made.counts == nullptr) throw_errno("making the shared memory for the summary");
  std::random_device random;
  made.counts->key = u64{random()} << 32 | random();
  made.name = concat(made.counts->key, "/proc/", getpid(), "/fd/", made.file.get());
  return made;
}

}  // namespace venturi::dropin
