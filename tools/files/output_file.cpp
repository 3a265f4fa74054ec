#include "tools/files/output_file.hpp"

#include <fcntl.h>
#include <poll.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <random>

#include "base/error.hpp"
#include "tools/files/open_stream.hpp"

namespace venturi::files {
namespace {

std::atomic<const char*> draft_to_remove = nullptr;

void remove_draft_and_die(int signal) {
  if (const char* path = draft_to_remove) unlink(path);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

OutputFile::OutputFile(const std::string& path, const std::optional<struct stat>& origin)
    : name_(path == "-" ? "the standard output" : path) {
  std::signal(SIGXFSZ, SIG_IGN);  // So that a limit on file sizes is an error like a full disk.
  std::optional<Descriptor> stream = open_stream(path, STDOUT_FILENO);
  if (stream && !*stream) throw_errno("cannot write " + name_);
  struct stat existing{};
  const bool exists =
      (stream ? fstat(stream->get(), &existing) : stat(path.c_str(), &existing)) == 0;
  if (exists && origin && S_ISREG(existing.st_mode) && existing.st_dev == origin->st_dev &&
      existing.st_ino == origin->st_ino) {
    throw Error(Status::invalid_argument, name_, " is the input itself");
  }
  if (stream) {
    descriptor_ = *std::move(stream);
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else if (!exists || access(path.c_str(), W_OK) == 0) {
    // Through a symbolic link, it is the file behind it that is replaced.
    target_ = exists ? std::filesystem::canonical(path) : std::filesystem::absolute(path);
    const mode_t model = origin.value_or(existing).st_mode;
    open_draft(S_ISREG(model) ? model & ACCESSPERMS : DEFFILEMODE);
  }
  if (!descriptor_) throw_errno("cannot write " + name_);
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
  draft_to_remove = nullptr;
}

void OutputFile::open_draft(mode_t mode) {
  // A draft without a name leaves nothing behind even after a kill. Not all file systems have them.
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_ =
        Descriptor(open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    if (descriptor_) return;
  }
  name_draft();
  descriptor_ = Descriptor(open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  if (!descriptor_) draft_to_remove = nullptr;
}

void OutputFile::name_draft() {
  std::random_device random;
  draft_ = target_.parent_path() / concat(".venturi-", std::hex, random(), random());
  draft_to_remove = draft_.c_str();
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    if (std::signal(signal, remove_draft_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

void OutputFile::write(std::span<const u8> bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EAGAIN) {
      pollfd room{descriptor_.get(), POLLOUT, 0};  // A descriptor that we share may not block.
      poll(&room, 1, -1);
    } else if (written < 0 && errno != EINTR) {
      throw_errno("cannot write " + name_);
    }
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
}

void OutputFile::commit() {
  if (target_.empty()) return;
  if (fsync(descriptor_.get()) != 0) throw_errno("cannot write " + name_);
  if (draft_.empty()) {
    name_draft();
    const std::string self = concat("/proc/self/fd/", descriptor_.get());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      throw_errno("cannot write " + name_);
    }
  }
  if (rename(draft_.c_str(), target_.c_str()) != 0) throw_errno("cannot write " + name_);
  draft_to_remove = nullptr;
  draft_.clear();
}

}  // namespace venturi::files
