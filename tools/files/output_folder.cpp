#include "tools/files/output_folder.hpp"

#include <fcntl.h>

#include <csignal>

#include "base/error.hpp"
#include "tools/files/open_stream.hpp"
#include "tools/files/output_file.hpp"

namespace venturi::files {

OutputFolder::OutputFolder(const std::string& path) : target_(path) {
  std::signal(SIGXFSZ, SIG_IGN);  // So that a limit on file sizes is an error like a full disk.
  if (!target_.has_filename()) target_ = target_.parent_path();
  struct stat status{};
  exists_ = lstat(target_.c_str(), &status) == 0;
  if (path.empty() || open_stream(path, STDOUT_FILENO) ||
      (exists_ && (stat(target_.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)))) {
    throw Error(Status::invalid_argument, "a folder was packed, but '", path,
                "' is neither a folder nor a new name");
  }
}

void OutputFolder::start(const Entry& entry) {
  end_file();
  entry_name_ = printable(target_ / entry.path);
  if (entry.path.empty()) {
    draft_ = drafts_.add_in(exists_ ? target_ : target_.parent_path());
  } else {
    if (exists_ && entry.path.find('/') == std::string::npos)
      check_unused(names_.emplace_back(entry.path));
    drafts_.add(draft_ / entry.path);
  }
  const std::filesystem::path path = draft_ / entry.path;
  const mode_t mode = entry.mode & ACCESSPERMS;
  if (entry.is_folder()) {
    if (mkdir(path.c_str(), mode | S_IRWXU) != 0) throw_errno("cannot make " + entry_name_);
    return;
  }
  file_ = Descriptor(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  if (!file_) throw_errno("cannot write " + entry_name_);
  ++files_;
}

void OutputFolder::write(std::span<const u8> bytes) {
  write_all(file_, bytes, entry_name_);
  size_ += bytes.size();
}

void OutputFolder::commit() {
  end_file();
  const auto move = [](const std::filesystem::path& from, const std::filesystem::path& to) {
    if (rename(from.c_str(), to.c_str()) != 0) throw_errno("cannot write " + printable(to));
  };
  for (const std::string& name : names_) check_unused(name);
  for (const std::string& name : names_) move(draft_ / name, target_ / name);
  if (exists_) {
    rmdir(draft_.c_str());
  } else {
    move(draft_, target_);  // A folder can take the place of an empty folder alone.
  }
  drafts_.keep();
}

void OutputFolder::end_file() {
  if (file_ && fsync(file_.get()) != 0) throw_errno("cannot write " + entry_name_);
  file_ = {};
}

void OutputFolder::check_unused(const std::string& name) const {
  struct stat status{};
  if (lstat((target_ / name).c_str(), &status) != 0) return;
  throw Error(Status::invalid_argument, printable(target_ / name),
              " exists, and unpacking a folder replaces nothing");
}

}  // namespace venturi::files
