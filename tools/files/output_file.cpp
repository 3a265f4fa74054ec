#include "tools/files/output_file.hpp"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "tools/files/open_stream.hpp"

namespace venturi::files {

OutputFile::OutputFile(const std::string& path, const std::optional<struct stat>& origin)
    : name_(path == "-" ? "the standard output" : path) {
  std::signal(SIGXFSZ, SIG_IGN);  // So that a limit on file sizes is an error like a full disk.
  std::optional<Descriptor> stream = open_stream(path, STDOUT_FILENO);
  if (stream && !*stream) throw_errno("cannot write " + name_);
  const bool exists =
      (stream ? fstat(stream->get(), &existing_) : stat(path.c_str(), &existing_)) == 0;
  if (origin && is_file(origin->st_dev, origin->st_ino))
    throw Error(Status::invalid_argument, name_, " is the input itself");
  if (stream) {
    descriptor_ = *std::move(stream);
  } else if (exists && !S_ISREG(existing_.st_mode)) {
    descriptor_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else if (!exists || access(path.c_str(), W_OK) == 0) {
    // Through a symbolic link, it is the file behind it that is replaced.
    target_ = exists ? std::filesystem::canonical(path) : std::filesystem::absolute(path);
    const mode_t model = origin.value_or(existing_).st_mode;
    open_draft(S_ISREG(model) ? model & ACCESSPERMS : DEFFILEMODE);
  }
  if (!descriptor_) throw_errno("cannot write " + name_);
}

void OutputFile::open_draft(mode_t mode) {
  // A draft without a name leaves nothing behind even after a kill. Not all file systems have them.
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_ =
        Descriptor(open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    if (descriptor_) return;
  }
  draft_ = drafts_.add_in(target_.parent_path());
  descriptor_ = Descriptor(open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
}

void OutputFile::write(std::span<const u8> bytes) {
  size_ += bytes.size();
  write_all(descriptor_, bytes, name_);
}

void OutputFile::commit() {
  if (target_.empty()) return;
  if (fsync(descriptor_.get()) != 0) throw_errno("cannot write " + name_);
  if (draft_.empty()) {
    draft_ = drafts_.add_in(target_.parent_path());
    const std::string self = concat("/proc/self/fd/", descriptor_.get());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      throw_errno("cannot write " + name_);
    }
  }
  if (rename(draft_.c_str(), target_.c_str()) != 0) throw_errno("cannot write " + name_);
  drafts_.keep();
}

void write_all(const Descriptor& file, std::span<const u8> bytes, const std::string& name) {
  const bool is_long = bytes.size() >= 256 * kib;
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EAGAIN) {
      pollfd room{file.get(), POLLOUT, 0};  // A descriptor that we share may not block.
      poll(&room, 1, -1);
    } else if (written < 0 && errno != EINTR) {
      throw_errno("cannot write " + name);
    }
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
  // A disk then works meanwhile, and the last fsync has little to wait for. A pipe refuses this.
  if (is_long) sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

}  // namespace venturi::files
