#include "tools/files/input_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/error.hpp"
#include "tools/files/entry.hpp"
#include "tools/files/open_stream.hpp"

namespace venturi::files {

InputFile::InputFile(const std::string& path, std::string activity)
    : name_(path == "-" ? "the standard input" : printable(path)), activity_(std::move(activity)) {
  std::optional<Descriptor> stream = open_stream(path, STDIN_FILENO);
  descriptor_ = stream ? *std::move(stream) : Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor_ || fstat(descriptor_.get(), &status_) != 0) throw_errno("cannot open " + name_);
  if (S_ISDIR(status_.st_mode)) {
    errno = EISDIR;
    throw_errno("cannot read " + name_);
  }
  if (S_ISREG(status_.st_mode)) start_ = std::max<off_t>(0, lseek(descriptor_.get(), 0, SEEK_CUR));
}

size_t InputFile::fill(std::span<u8> buffer, std::optional<u64> offset) {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const std::span<u8> rest = buffer.subspan(filled);
    const ssize_t got = offset ? pread(descriptor_.get(), rest.data(), rest.size(),
                                       start_ + static_cast<off_t>(*offset + filled))
                               : ::read(descriptor_.get(), rest.data(), rest.size());
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_errno("cannot read " + name_);
    if (got > 0) filled += static_cast<size_t>(got);
  }
  return filled;
}

size_t InputFile::read_at(u64 offset, std::span<u8> buffer) { return fill(buffer, offset); }

size_t InputFile::read(std::span<u8> buffer) {
  const size_t filled = fill(buffer, std::nullopt);
  position_ += filled;
  show_progress();
  return filled;
}

void InputFile::skip(u64 bytes) {
  if (lseek(descriptor_.get(), static_cast<off_t>(bytes), SEEK_CUR) < 0)
    throw_errno("cannot seek in " + name_);
  position_ += bytes;
}

std::optional<u64> InputFile::size() const {
  // Files in /proc and the like claim to be empty.
  if (!S_ISREG(status_.st_mode) || status_.st_size <= start_) return std::nullopt;
  return status_.st_size - start_;
}

void InputFile::show_progress() {
  constexpr double interval_seconds = 0.1;
  if (!on_terminal_ || (shown_ && since_shown_.elapsed_seconds() < interval_seconds)) return;
  std::string line = concat('\r', activity_, ": ", position_ / mib, " MiB");
  if (const std::optional<u64> total = size()) {
    line += concat(" of ", *total / mib, " (", std::min<u64>(100, 100 * position_ / *total), "%)");
  }
  std::fputs((line + "\033[K").c_str(), stderr);
  shown_ = true;
  since_shown_.restart();
}

void InputFile::end_progress() noexcept {
  if (shown_) std::fputs("\r\033[K", stderr);
  shown_ = false;
}

}  // namespace venturi::files
