#include "tools/files/open_stream.hpp"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>

namespace venturi::files {
namespace {

namespace fs = std::filesystem;

/// The entry of a folder of descriptors in /proc that `path` leads through.
std::optional<fs::path> descriptor_entry(fs::path path) {
  constexpr int most_links = 40;
  std::error_code ends;
  path = fs::absolute(path, ends);
  for (int links = 0; links < most_links && !ends; ++links) {
    const fs::path folder = fs::canonical(path.parent_path(), ends);
    const std::string name = path.filename();
    const bool is_number = !name.empty() && name.size() < 10 &&
                           name.find_first_not_of("0123456789") == std::string::npos;
    if (is_number && folder.string().starts_with("/proc/") && folder.filename() == "fd")
      return folder / name;
    if (!ends) path = folder / fs::read_symlink(folder / name, ends);
  }
  return std::nullopt;
}

Descriptor duplicate(int number) {
  // One that closes on exec was not handed to us: we opened it, for something else.
  if (fcntl(number, F_GETFD) == 0) return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, 0));
  errno = EBADF;
  return {};
}

}  // namespace

std::optional<Descriptor> open_stream(const std::string& path, int standard) {
  if (path == "-") return duplicate(standard);
  const std::optional<fs::path> entry = descriptor_entry(path);
  if (!entry) return std::nullopt;
  if (entry->string().starts_with(fs::canonical("/proc/self").string() + '/'))
    return duplicate(std::stoi(entry->filename()));
  // Another process's position cannot be shared, but what its file has can be kept.
  const int access = standard == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_APPEND;
  return Descriptor(open(entry->c_str(), access | O_CLOEXEC));
}

}  // namespace venturi::files
