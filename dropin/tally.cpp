#include "dropin/tally.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/options.hpp"
#include "base/waiting.hpp"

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
  std::istringstream(name.substr(0, name.find(':'))) >> key >> path;
  std::error_code unknown;
  if (std::filesystem::file_size(path, unknown) != sizeof(Tally)) return nullptr;
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  u64 found = 0;
  if (!file || pread(file.get(), &found, sizeof(found), 0) != sizeof(found) || found != key)
    return nullptr;
  return map(file);
}

}  // namespace

void Tally::note(const std::string& subject, const std::string& text) {
  const u64 hash = std::hash<std::string>()(subject) | 1;
  for (Note& place : verdicts) {
    u64 found = 0;
    if (place.subject.compare_exchange_strong(found, hash)) {
      text.copy(place.text.data(), place.text.size() - 1);
      place.is_written = true;
    }
    if (found == 0 || found == hash) return;
  }
}

Tally* tally() {
  static Tally* const shared = attach(variable("VENTURI_RUN_TALLY"));
  return shared;
}

Figures& own_figures() {
  static Figures& own = []() -> Figures& {
    static Figures unread;
    if (tally() == nullptr) return unread;
    for (Tally::Process& process : tally()->processes) {
      pid_t found = 0;
      if (process.pid.compare_exchange_strong(found, getpid()) || found == getpid())
        return process.figures;
    }
    return tally()->processes.back().figures;
  }();
  return own;
}

void count_message(Outcome outcome, u64 bytes) {
  static thread_local OperationFigures* own = nullptr;
  if (own != nullptr) {
    Count& count = own->outcomes[static_cast<size_t>(outcome)];
    count.calls.add_alone(1);
    count.bytes.add_alone(bytes);
    return;
  }
  own_figures().count(Library::mpi, OperationKind::send, outcome, bytes);
  static thread_local OperationFigures unread;
  Tally* const shared = tally();
  if (shared == nullptr) own = &unread;
  if (shared == nullptr || shared->threads >= shared->of_threads.size()) return;
  if (const u32 index = shared->threads++; index < shared->of_threads.size())
    own = &shared->of_threads[index].figures.of(OperationKind::send);
}

SharedTally make_shared_tally() {
  SharedTally made{make_memory_file("venturi-tally", sizeof(Tally))};
  made.counts = map(made.file);
  if (made.counts == nullptr) throw_errno("mapping shared memory");
  std::random_device random;
  made.counts->key = u64{random()} << 32 | random();
  return made;
}

std::string SharedTally::name() const {
  return concat(counts->key, "/proc/", counts->keeper, "/fd/", file.get(), ':', getpid());
}

void await_summary() {
  constexpr double patience_seconds = 2;
  // The processes below the program have the variable too.
  const std::string name = variable("VENTURI_RUN_TALLY");
  Tally* const shared = name.ends_with(concat(':', getpid())) ? attach(name) : nullptr;
  if (shared == nullptr) return;
  shared->is_ending = true;
  kill(shared->keeper, ending_signal());
  for (const Deadline deadline(patience_seconds); !shared->is_reported && !deadline.expired();)
    deadline.pause();
}

}  // namespace venturi::dropin
