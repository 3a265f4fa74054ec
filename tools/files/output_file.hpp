// A file that appears whole or not at all.
#pragma once

#include <sys/stat.h>

#include <filesystem>

#include "base/descriptor.hpp"
#include "tools/files/drafts.hpp"
#include "tools/files/streams.hpp"

namespace venturi::files {

/// Until commit(), whatever has the path stays as it is. A pipe, a device, or a file that is open
/// already, such as "-" or /dev/stdout, is written as it goes. A process has one at a time.
class OutputFile final : public Sink {
 public:
  /// It gets the permissions of the file that it is made from, and may not be that file. Without
  /// one, it gets those of the file that it replaces.
  explicit OutputFile(const std::string& path, const std::optional<struct stat>& origin = {});

  void write(std::span<const u8> bytes) override;
  void commit();

  [[nodiscard]] u64 size() const { return size_; }
  [[nodiscard]] bool is_written_as_it_goes() const { return target_.empty(); }

  /// Whether it writes to that file, or replaces it.
  [[nodiscard]] bool is_file(dev_t device, ino_t inode) const {
    return S_ISREG(existing_.st_mode) && existing_.st_dev == device && existing_.st_ino == inode;
  }

 private:
  void open_draft(mode_t mode);

  std::string name_;
  std::filesystem::path target_;  ///< Empty if it is written as it goes.
  std::string draft_;             ///< The draft's path, once it has one.
  Drafts drafts_;
  struct stat existing_{};  ///< Of what had the path, if anything.
  Descriptor descriptor_;
  u64 size_ = 0;
};

/// Throws an error that has the `name`.
void write_all(const Descriptor& file, std::span<const u8> bytes, const std::string& name);

}  // namespace venturi::files
