#include "tools/run/job_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/options.hpp"

namespace venturi::run {
namespace {

struct Record {
  dropin::Figures figures;
  std::array<dropin::Tally::Text, dropin::Tally::most_verdicts> verdicts;

  void add_to(Summary& summary) const {
    summary.figures.add(figures);
    for (const auto& text : verdicts)
      summary.note({text.data(), strnlen(text.data(), text.size())});
  }
};

/// The same for the ranks that one launcher has started on this host.
std::string job_name() {
  // An mpirun within a job of Slurm's passes on the variables of both.
  if (const std::string job = variable("PMIX_NAMESPACE"); !job.empty()) return job;
  if (!variable("MPI_LOCALNRANKS").empty()) return concat("hydra ", getppid());
  if (variable("SLURM_STEP_ID").empty()) return {};
  return concat(variable("SLURM_JOB_ID"), '.', variable("SLURM_STEP_ID"));
}

/// Another user could have put a file there first.
bool is_ours_and_listed(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
         status.st_nlink == 1;
}

}  // namespace

JobFile::JobFile() {
  const std::string job = job_name();
  if (job.empty()) return;
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::error_code unknown;
  path_ = std::filesystem::temp_directory_path(unknown) /
          concat("venturi-run-", std::hash<std::string>()(concat(geteuid(), ' ', host.data(), ' ',
                                                                 job, ' ', sizeof(Record))));
  // The first may be one that the last rank so far has just read and removed.
  for (int attempt = 0; attempt < 2 && !unknown && !file_; ++attempt) {
    Descriptor file(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC,
                         S_IRUSR | S_IWUSR));
    if (is_ours_and_listed(file) && flock(file.get(), LOCK_SH) == 0 && is_ours_and_listed(file))
      file_ = std::move(file);
  }
}

std::optional<Summary> JobFile::leave(const dropin::Tally& tally) {
  Record record{};
  for (const dropin::Tally::Process& process : tally.processes) record.figures.add(process.figures);
  for (const dropin::Tally::Process& thread : tally.of_threads) record.figures.add(thread.figures);
  for (size_t i = 0; i < record.verdicts.size(); ++i) {
    if (tally.verdicts.at(i).is_written) record.verdicts.at(i) = tally.verdicts.at(i).text;
  }
  std::optional<Summary> summary;
  if (!file_ || write(file_.get(), &record, sizeof(record)) != sizeof(record))
    record.add_to(summary.emplace());
  if (!file_) return summary;
  flock(file_.get(), LOCK_UN);
  if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0 && is_ours_and_listed(file_)) {
    if (!summary) summary.emplace();
    for (off_t at = 0; pread(file_.get(), &record, sizeof(record), at) == sizeof(record);
         at += sizeof(record))
      record.add_to(*summary);
    unlink(path_.c_str());
  }
  file_ = {};
  return summary;
}

}  // namespace venturi::run
