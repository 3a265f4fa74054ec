#include "dropin/mpi/job.hpp"

#include <numeric>

#include "codec/catalog.hpp"
#include "comm/routing/survey.hpp"
#include "dropin/common.hpp"
#include "dropin/mpi/buffers.hpp"
#include "dropin/mpi/cuda_awareness.hpp"
#include "dropin/mpi/roll_call.hpp"
#include "pipeline/transport/net/interface.hpp"

namespace venturi::dropin {
namespace {

/// Ranks leave MPI_Init together, so one that is this late is taken for absent.
constexpr double usual_patience_seconds = 10;

void warn_of_forwarding(const std::string& why) {
  say_once(LogLevel::warn, concat("calls are left to MPI: ", why));
}

Member member_with(const Options& options) {
  const Surroundings surroundings = read_surroundings();
  const double gbps = options.link_gbps > 0 ? options.link_gbps : network_gbps(surroundings);
  const bool has_gpu = machine_has_gpu();
  const bool is_asked_for = options.link == LinkKind::mpi || options.codec != Codec::automatic;
  return {.host = host_of(surroundings),
          .insists = options.link == LinkKind::mpi,
          .deterministic = options.deterministic,
          .outruns_cpu = codec::schemes_that_outrun(gbps / 8, 0) == 0,
          .has_gpu = has_gpu,
          .lacks_cuda_awareness = has_gpu && !mpi_is_cuda_aware(),
          .verdict = options.verdict || !is_asked_for ? options.verdict : Verdict{}};
}

}  // namespace

std::unique_ptr<Job> Job::join(bool is_profiled) {
  int ranks = 0;
  MPI_Comm parent = MPI_COMM_NULL;
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  PMPI_Comm_get_parent(&parent);
  // Spawned ranks could take another job's roll call for theirs.
  if (ranks == 1 || parent != MPI_COMM_NULL) return nullptr;

  Member own{.refuses = true};
  double patience_seconds = usual_patience_seconds;
  try {
    const Options options = read_options();
    if (options.timeout_seconds > 0)
      patience_seconds = std::min(patience_seconds, options.timeout_seconds);
    if (is_profiled) {
      warn_of_forwarding("a profiler, or the program, stands in for MPI's collectives too");
    } else {
      own = member_with(options);
    }
  } catch (const Error& error) {
    warn_of_forwarding(error.what());
  }
  if (all_ranks_are_present(patience_seconds)) return std::make_unique<Job>(own);
  warn_of_forwarding("some ranks do not run under `venturi run`, or under another release");
  return nullptr;
}

MPI_Comm private_copy_of(MPI_Comm comm) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm copy = MPI_COMM_NULL;
  PMPI_Comm_group(comm, &group);
  const int code = PMPI_Comm_create(comm, group, &copy);
  PMPI_Group_free(&group);
  check_mpi(code, "MPI_Comm_create");
  PMPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
  return copy;
}

Job::Job(const Member& own) : comm_(private_copy_of(MPI_COMM_WORLD)) {
  PMPI_Comm_group(MPI_COMM_WORLD, &group_);
  int ranks = 0;
  PMPI_Comm_size(comm_, &ranks);
  members_.resize(static_cast<size_t>(ranks));
  check_mpi(
      PMPI_Allgather(&own, sizeof(own), MPI_BYTE, members_.data(), sizeof(own), MPI_BYTE, comm_),
      "MPI_Allgather");
}

Job::~Job() {
  PMPI_Comm_free(&comm_);
  PMPI_Group_free(&group_);
}

std::vector<int> Job::ranks_of(MPI_Comm comm) const {
  int count = 0;
  PMPI_Comm_size(comm, &count);
  std::vector<int> own(static_cast<size_t>(count));
  std::iota(own.begin(), own.end(), 0);
  if (comm == MPI_COMM_WORLD) return own;
  std::vector<int> ranks(own.size());
  MPI_Group group = MPI_GROUP_NULL;
  check_handled(PMPI_Comm_group(comm, &group));
  PMPI_Group_translate_ranks(group, count, own.data(), group_, ranks.data());
  PMPI_Group_free(&group);
  if (std::ranges::count(ranks, MPI_UNDEFINED) > 0) ranks.clear();
  return ranks;
}

int Job::first_remote_rank() const {
  const auto remote = std::ranges::find_if(
      members_, [&](const Member& member) { return member.host != members_.front().host; });
  return remote != members_.end() ? static_cast<int>(remote - members_.begin()) : 0;
}

Circumstances Job::circumstances_of(std::span<const int> ranks) const {
  std::vector<Member> members;
  for (const int rank : ranks) members.push_back(members_[static_cast<size_t>(rank)]);
  return Circumstances(members);
}

int Job::take_tags() {
  constexpr int tags_of_any_mpi = 32768;
  const std::lock_guard lock(mutex_);
  for (int first = 0; first + mpi_link_tags <= tags_of_any_mpi; first += mpi_link_tags) {
    if (taken_tags_.insert(first).second) return first;
  }
  throw Error(Status::system_error, "other communicators have taken all of MPI's tags");
}

void Job::return_tags(int first) {
  const std::lock_guard lock(mutex_);
  taken_tags_.erase(first);
}

}  // namespace venturi::dropin
