// Any message could be taken by the program of a rank that runs without us, so the ranks meet in
// MPI's name service:
//
//   rank 0   publishes "call", awaits each "answer", and publishes "all" or withdraws the call
//   others   await "call", publish their "answer", and await "all" or the end of the call
//
// Only rank 0 gives up on a rank that has answered, so a late rank cannot divide the job.
#include "dropin/mpi/roll_call.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/error.hpp"
#include "base/options.hpp"
#include "base/waiting.hpp"
#include "dropin/mpi/returned_errors.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi::dropin {
namespace {

/// MPICH's launcher names the job in no variable, but its proxy above each rank has its address.
std::string address_of_hydra() {
  for (pid_t process = getppid(); process > 1;) {
    std::ifstream words(concat("/proc/", process, "/cmdline"));
    for (std::string word; std::getline(words, word, '\0');) {
      if (word == "--control-port" && std::getline(words, word, '\0')) return word;
    }
    std::ifstream status(concat("/proc/", process, "/status"));
    process = 0;
    for (std::string word; process == 0 && status >> word;) {
      if (word == "PPid:") status >> process;
    }
  }
  return "";
}

std::string job_identity() {
  const std::string given = variable("PMIX_NAMESPACE") + variable("PMI_JOBID");
  return given.empty() && !variable("PMI_RANK").empty() ? address_of_hydra() : given;
}

/// This job's names. Those that it has published end with it.
class Names {
 public:
  Names() = default;
  ~Names() {
    for (const std::string& name : published_)
      PMPI_Unpublish_name(name.c_str(), MPI_INFO_NULL, value);
  }
  Names(const Names&) = delete;
  Names& operator=(const Names&) = delete;

  bool publish(const std::string& word) {
    const std::string name = prefix_ + word;
    if (PMPI_Publish_name(name.c_str(), MPI_INFO_NULL, value) != MPI_SUCCESS) return false;
    published_.push_back(name);
    return true;
  }

  [[nodiscard]] bool has(const std::string& word) const {
    std::array<char, MPI_MAX_PORT_NAME> found{};
    return PMPI_Lookup_name((prefix_ + word).c_str(), MPI_INFO_NULL, found.data()) == MPI_SUCCESS &&
           std::string_view(found.data()) == value;
  }

 private:
  static constexpr const char* value = "present";

  /// Jobs can share a name service, and another release of ours counts as absent.
  static std::string own_prefix() {
    const std::string job = VENTURI_RELEASE + job_identity();
    return concat("venturi-", std::hex, std::hash<std::string>()(job), '-');
  }

  std::string prefix_ = own_prefix();
  std::vector<std::string> published_;
};

/// One server answers all ranks, so the pauses grow.
template <class Condition>
bool await(double limit_seconds, const Condition& holds) {
  for (const Deadline deadline(limit_seconds); !holds();) {
    if (deadline.expired()) return false;
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::clamp(deadline.elapsed_seconds() / 4, 1e-3, 0.25)));
  }
  return true;
}

bool call(Names& names, int ranks, double patience_seconds) {
  for (int rank = 1; rank < ranks; ++rank) {
    if (!await(patience_seconds, [&] { return names.has(concat("answer-", rank)); })) return false;
  }
  return names.publish("all");
}

bool answer(Names& names, int rank, double patience_seconds) {
  if (!await(patience_seconds, [&] { return names.has("call"); })) return false;
  if (!names.publish(concat("answer-", rank))) return false;
  bool all = false;
  await(0, [&] {
    all = names.has("all");
    return all || !names.has("call");
  });
  return all;
}

void meet_or_throw(double limit_seconds) {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(PMPI_Ibarrier(MPI_COMM_WORLD, &request), "MPI_Ibarrier");
  const Deadline deadline(limit_seconds);
  for (int done = 0; done == 0; deadline.pause()) {
    if (PMPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
        (done != 0 || !deadline.expired())) {
      continue;
    }
    throw Error(Status::invalid_usage,
                "some ranks do not run under `venturi run`. This launcher has no name service "
                "(MPI_Publish_name), so all must");
  }
}

}  // namespace

bool all_ranks_are_present(double patience_seconds) {
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
  // Releases of MPI differ in whose handler gets the name service's errors.
  const ReturnedErrors of_world(MPI_COMM_WORLD);
  const ReturnedErrors of_self(MPI_COMM_SELF);
  Names names;
  // A lookup does not tell a missing name from a missing service.
  if (!names.publish(rank == 0 ? "call" : concat("probe-", rank))) {
    meet_or_throw(6 * patience_seconds);  // Giving up ends the job, so it comes later.
    return true;
  }
  if (!(rank == 0 ? call(names, ranks, patience_seconds) : answer(names, rank, patience_seconds)))
    return false;
  check_mpi(PMPI_Barrier(MPI_COMM_WORLD), "MPI_Barrier");  // The names stay until all have read.
  return true;
}

}  // namespace venturi::dropin
