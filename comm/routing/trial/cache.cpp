#include "comm/routing/trial/cache.hpp"

#include <fstream>
#include <map>
#include <mutex>
#include <random>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/options.hpp"

namespace venturi {
namespace {

namespace files = std::filesystem;

/// A file's bytes. It is named by its key.
struct Record {
  Finding finding;
  u64 checksum = 0;

  [[nodiscard]] u64 checksum_as(const files::path& path) const {
    const std::string bytes(reinterpret_cast<const char*>(&finding), sizeof(finding));
    return std::hash<std::string>()(bytes + path.filename().string());
  }
};

files::path path_of(u64 key) {
  const files::path folder = cache_folder();
  return folder.empty() ? folder : folder / concat(std::hex, key, ".verdict");
}

std::optional<Finding> read_file(const files::path& path) {
  std::error_code absent;
  Record record;
  if (files::file_size(path, absent) != sizeof(record) ||
      !std::ifstream(path, std::ios::binary)
           .read(reinterpret_cast<char*>(&record), sizeof(record)) ||
      record.checksum != record.checksum_as(path)) {
    return std::nullopt;
  }
  record.finding.source = Finding::Source::cache;
  return record.finding;
}

/// Readers see a whole file or none, and of several writers the first wins.
void write_file(const files::path& path, const Finding& finding) {
  Record record{finding};
  record.checksum = record.checksum_as(path);
  if (path.empty() || !may_write_file_of(sizeof(record))) return;
  std::error_code failure;
  files::create_directories(path.parent_path(), failure);
  const files::path draft = concat(path.string(), '.', std::random_device()());
  std::ofstream(draft, std::ios::binary).write(reinterpret_cast<char*>(&record), sizeof(record));
  files::create_hard_link(draft, path, failure);
  if (failure && !read_file(path)) files::rename(draft, path, failure);
  files::remove(draft, failure);
}

struct Remembered {
  std::mutex mutex;
  std::map<std::pair<files::path, u64>, Finding> findings;  ///< By folder and key.
};

Remembered& remembered() {
  static auto* const instance = new Remembered;
  return *instance;
}

}  // namespace

files::path cache_folder() {
  if (const files::path base = variable("XDG_CACHE_HOME"); base.is_absolute())
    return base / "venturi";
  const files::path home = variable("HOME");
  return home.is_absolute() ? home / ".cache/venturi" : "";
}

std::optional<Finding> recall_finding(u64 key) {
  const std::lock_guard lock(remembered().mutex);
  const auto found = remembered().findings.find({cache_folder(), key});
  return found != remembered().findings.end() ? found->second : read_file(path_of(key));
}

bool keep_finding(u64 key, const Finding& finding) {
  const std::lock_guard lock(remembered().mutex);
  const files::path path = path_of(key);
  if (!read_file(path)) write_file(path, finding);
  const std::optional<Finding> kept = read_file(path);
  Finding first = kept.value_or(finding);
  first.source = finding.source;
  remembered().findings.try_emplace({cache_folder(), key}, first);
  return kept.has_value();
}

std::vector<Finding> kept_findings() {
  std::multimap<files::file_time_type, Finding, std::greater<>> by_age;
  std::error_code absent;
  for (const files::directory_entry& entry : files::directory_iterator(cache_folder(), absent)) {
    if (const std::optional<Finding> finding = read_file(entry.path()))
      by_age.emplace(entry.last_write_time(absent), *finding);
  }
  std::vector<Finding> findings;
  findings.reserve(by_age.size());
  for (const auto& [time, finding] : by_age) findings.push_back(finding);
  return findings;
}

}  // namespace venturi
