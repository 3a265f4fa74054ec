#include "tests/differential/nccl_journal.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace venturi::differential {
namespace {

std::filesystem::path file_of(const std::filesystem::path& folder, int rank) {
  return folder / concat("rank", rank, ".journal");
}

}  // namespace

Journal::Journal(const std::filesystem::path& folder, int rank)
    : file_(file_of(folder, rank), std::ios::app), rank_(rank) {
  if (!file_) throw_errno("opening " + file_of(folder, rank).string());
  file_ << std::unitbuf;
}

void Journal::begin(const std::string& name) {
  const std::lock_guard lock(mutex_);
  name_ = name;
  file_ << concat("begin ", name_, '\n');
}

void Journal::fault(std::string text) {
  const std::lock_guard lock(mutex_);
  std::istringstream lines(concat("rank ", rank_, ": ", text));
  while (std::getline(lines, text)) file_ << concat("fault ", name_, ' ', text, '\n');
}

void Journal::end(const Results& results) {
  const std::lock_guard lock(mutex_);
  std::string line = concat("end ", name_, ' ', results.fingerprint);
  for (const u64 digest : results.digests) line += concat(' ', digest);
  file_ << line + '\n';
}

std::map<std::string, Results> Journal::read(const std::filesystem::path& folder, int rank) {
  std::map<std::string, Results> all;
  std::ifstream file(file_of(folder, rank));
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string kind;
    std::string name;
    Results results;
    if (!(words >> kind >> name >> results.fingerprint) || kind != "end") continue;
    for (u64 digest = 0; words >> digest;) results.digests.push_back(digest);
    all[name] = std::move(results);
  }
  return all;
}

}  // namespace venturi::differential
