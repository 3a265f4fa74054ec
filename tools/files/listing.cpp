#include "tools/files/listing.hpp"

#include <fts.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>

#include "base/error.hpp"

namespace venturi::files {
namespace {

void check_listable(const FTSENT& found) {
  if (found.fts_info == FTS_F || found.fts_info == FTS_D) return;
  const std::string name = printable(found.fts_path);
  if (found.fts_info == FTS_SLNONE)
    throw Error(Status::invalid_argument, name, " is a symbolic link that leads nowhere");
  if (found.fts_info == FTS_DC)
    throw Error(Status::invalid_argument, name, " leads to a folder that it is in");
  if (found.fts_info == FTS_DEFAULT)
    throw Error(Status::invalid_argument, name, " is a pipe, a socket or a device");
  errno = found.fts_errno;
  throw_errno("cannot read " + name);
}

}  // namespace

bool is_folder(const std::string& path) {
  std::error_code shows_when_opened;
  return path != "-" && std::filesystem::is_directory(path, shows_when_opened);
}

std::vector<Listed> list_folder(const std::string& path) {
  std::string root = path;
  const std::array<char*, 2> roots = {root.data(), nullptr};
  const auto by_name = [](const FTSENT** one, const FTSENT** other) {
    return std::strcmp((*one)->fts_name, (*other)->fts_name);
  };
  const std::unique_ptr<FTS, int (*)(FTS*)> walk(fts_open(roots.data(), FTS_LOGICAL, by_name),
                                                 fts_close);
  if (!walk) throw_errno("cannot read " + path);
  std::vector<Listed> listing;
  EntryCount count;
  while (true) {
    errno = 0;
    FTSENT* const found = fts_read(walk.get());
    if (found == nullptr && errno != 0) throw_errno("cannot read " + path);
    if (found == nullptr) return listing;
    if (found->fts_info == FTS_DP) continue;
    check_listable(*found);
    const struct stat& status = *found->fts_statp;
    Entry entry{status.st_mode & (S_IFMT | ACCESSPERMS), ""};
    if (found->fts_level > 1)
      entry.path = listing[static_cast<size_t>(found->fts_parent->fts_number)].entry.path + '/';
    if (found->fts_level > 0) entry.path += found->fts_name;
    count.add(entry, path);
    found->fts_number = std::ssize(listing);
    const u64 bytes = entry.is_folder() ? 0 : static_cast<u64>(status.st_size);
    listing.push_back({std::move(entry), bytes, status.st_dev, status.st_ino});
  }
}

}  // namespace venturi::files
