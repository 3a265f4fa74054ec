#include "dropin/mpi/wrapper.hpp"

#include <atomic>
#include <map>
#include <utility>

#include "dropin/mpi/contest.hpp"
#include "dropin/mpi/gathering.hpp"
#include "dropin/mpi/messages/away.hpp"

namespace venturi::dropin {
namespace {

/// Empty for a communicator that has ranks of another job.
using Entry = std::unique_ptr<MpiWrapper>;

/// A communicator that this thread is freeing. The program's attribute callbacks may still use it,
/// but its attributes can no longer be touched.
struct Ending {
  static inline thread_local Ending* innermost = nullptr;

  MPI_Comm comm;
  std::optional<Entry> entry;
  Ending* outer = innermost;

  Ending(MPI_Comm freed, std::optional<Entry> its) : comm(freed), entry(std::move(its)) {
    innermost = this;
  }
  ~Ending() { innermost = outer; }
  Ending(const Ending&) = delete;
  Ending& operator=(const Ending&) = delete;
};

/// MPI tells us of a communicator's end through an attribute, also where Fortran frees it.
class Wrappers {
 public:
  explicit Wrappers(std::unique_ptr<Job> job) : job_(std::move(job)) {
    check_mpi(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &key_, nullptr),
              "MPI_Comm_create_keyval");
    at_finalize([] { delete std::exchange(running, nullptr); });
  }

  /// Null unless MPI runs, and all its ranks under Venturi.
  static inline Wrappers* running = nullptr;

  [[nodiscard]] Job& job() const { return *job_; }

  const Entry* find(MPI_Comm comm) {
    struct Found {
      MPI_Comm comm;
      const Entry* entry;
      u64 removals;
    };
    static thread_local Found latest{};
    if (latest.entry != nullptr && latest.comm == comm && latest.removals == removals_)
      return latest.entry;
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(comm);
    latest = {comm, found != entries_.end() ? &found->second : nullptr, removals_};
    return latest.entry;
  }

  MpiWrapper* of(MPI_Comm comm) {
    for (Ending* end = Ending::innermost; end != nullptr; end = end->outer) {
      if (end->comm != comm) continue;
      if (!end->entry) end->entry = make_entry(comm);
      return end->entry->get();
    }
    if (const Entry* const known = find(comm)) return known->get();
    Entry entry = make_entry(comm);
    check_handled(PMPI_Comm_set_attr(comm, key_, nullptr));
    const std::lock_guard lock(mutex_);
    return entries_.emplace(comm, std::move(entry)).first->second.get();
  }

  std::optional<Entry> take(MPI_Comm comm) {
    const std::lock_guard lock(mutex_);
    const auto node = entries_.extract(comm);
    ++removals_;
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  }

 private:
  [[nodiscard]] Entry make_entry(MPI_Comm comm) const {
    std::vector<int> ranks = job_->ranks_of(comm);
    if (ranks.empty()) return nullptr;
    const Circumstances circumstances = job_->circumstances_of(ranks);
    int rank = 0;
    PMPI_Comm_rank(comm, &rank);
    return std::make_unique<MpiWrapper>(MpiWrapper{std::move(ranks), rank, circumstances});
  }

  static int on_free(MPI_Comm comm, int /*key*/, void* /*value*/, void* /*state*/) {
    if (running != nullptr) running->take(comm);
    return MPI_SUCCESS;
  }

  std::unique_ptr<Job> job_;
  int key_ = MPI_KEYVAL_INVALID;
  std::mutex mutex_;
  std::map<MPI_Comm, Entry> entries_;
  std::atomic<u64> removals_ = 0;
};

/// This rank's tags on one link.
class Tags {
 public:
  explicit Tags(Job& job) : job_(&job), first_(job.take_tags()) {}
  ~Tags() {
    if (job_ != nullptr) job_->return_tags(first_);
  }
  Tags(const Tags&) = delete;
  Tags& operator=(const Tags&) = delete;

  [[nodiscard]] int first() const { return first_; }
  void abandon() { job_ = nullptr; }

 private:
  Job* job_;
  int first_;
};

std::unique_ptr<MessageLink> make_link(Bootstrap& bootstrap, std::span<const int> ranks) {
  Job& job = Wrappers::running->job();
  std::shared_ptr<Tags> tags;
  bootstrap.together([&] { tags = std::make_shared<Tags>(job); });
  const MpiAddress own{ranks[static_cast<size_t>(bootstrap.rank())], tags->first()};
  return make_mpi_link({.comm = job.comm(),
                        .rank = bootstrap.rank(),
                        .addresses = bootstrap.gather(own),
                        .abandon = [tags] { tags->abandon(); }});
}

}  // namespace

void MpiWrapper::create(MPI_Comm comm, int device) {
  communicator.reset();
  meter = std::make_unique<TrafficMeter>();
  const auto make_origin = [&](double /*timeout_seconds*/) {
    const auto gathering = std::make_shared<Gathering>(comm);
    return Origin{.bootstrap = gathering,
                  .make_mpi_link = [this, gathering] { return make_link(*gathering, ranks); },
                  .device = device,
                  .measured_gbps = measured_gbps};
  };
  const auto options_for_mpi = [&] {
    Options options = read_options();
    options.link = LinkKind::mpi;
    options.memory = device == no_device ? MemoryUse::host : MemoryUse::automatic;
    idle_stream = make_own_stream(device);
    return options;
  };
  try {
    communicator = std::make_shared<Communicator>(make_origin, options_for_mpi);
  } catch (const Error& error) {
    say_once(LogLevel::warn, concat("a communicator is left to MPI: ", error.what()));
    has_failed = true;
  }
}

bool MpiWrapper::find_verdict(MPI_Comm comm, bool any_on_device, int buffers_device, int device) {
  Gathering gathering(comm);
  const TrialPlacement placement(gathering, read_options(), buffers_device, mpi_release(),
                                 any_on_device ? "device buffers" : "host buffers");
  std::optional<Finding> finding = placement.recall();
  const bool is_new = !finding;
  try {
    if (is_new) {
      Trial trial(gathering, buffers_device, contest_with_mpi(comm));
      measured_gbps = trial.link_gbps();
      create(comm, device);
      if (has_failed) return true;
      finding = placement.keep(trial.run(*communicator));
      communicator->forget_traffic();
      if (finding->verdict.least_bytes() == Verdict::never) communicator.reset();
    }
  } catch (const TrialFailed& failure) {
    say_once(LogLevel::warn, concat("a communicator is left to MPI: ", failure.what()));
    communicator.reset();
    has_failed = true;
    return true;
  }
  measured_gbps = finding->link_gbps;
  circumstances.set_verdict(any_on_device, finding->verdict);
  note_finding(*finding);
  return is_new;
}

void start_wrappers(bool is_profiled) {
  if (std::unique_ptr<Job> job = Job::join(is_profiled))
    Wrappers::running = new Wrappers(std::move(job));
}

const Job* running_job() {
  return Wrappers::running != nullptr ? &Wrappers::running->job() : nullptr;
}

// The attributes of MPI_COMM_SELF are deleted first, in the reverse of their order.
void at_finalize(void (*end)()) {
  const auto on_deletion = [](MPI_Comm /*comm*/, int /*key*/, void* function, void* /*state*/) {
    reinterpret_cast<void (*)()>(function)();
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  check_mpi(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_deletion, &key, nullptr),
            "MPI_Comm_create_keyval");
  check_mpi(PMPI_Comm_set_attr(MPI_COMM_SELF, key, reinterpret_cast<void*>(end)),
            "MPI_Comm_set_attr");
  PMPI_Comm_free_keyval(&key);
}

[[gnu::noinline]] MpiWrapper* wrapper_of(MPI_Comm comm) {
  return Wrappers::running != nullptr ? Wrappers::running->of(comm) : nullptr;
}

MpiWrapper* known_wrapper_of(MPI_Comm comm) {
  const Entry* const known = Wrappers::running != nullptr ? Wrappers::running->find(comm) : nullptr;
  return known != nullptr ? known->get() : nullptr;
}

int end_with_wrapper(MPI_Comm comm, const std::function<int()>& end) {
  if (Wrappers::running == nullptr) return end();
  Ending ending(comm, Wrappers::running->take(comm));
  return messages::end_context(comm, end);
}

}  // namespace venturi::dropin
