// A file to read, which shows on a terminal how far it has got.
#pragma once

#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "base/waiting.hpp"
#include "tools/files/streams.hpp"

namespace venturi::files {

class InputFile final : public Source {
 public:
  /// The path "-" is the standard input. `activity` heads the line of progress.
  InputFile(const std::string& path, std::string activity);
  ~InputFile() override { end_progress(); }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  size_t read(std::span<u8> buffer) override;
  void skip(u64 bytes) override;
  size_t read_at(u64 offset, std::span<u8> buffer) override;
  [[nodiscard]] std::optional<u64> size() const override;
  [[nodiscard]] std::string name() const override { return name_; }

  [[nodiscard]] u64 position() const { return position_; }
  [[nodiscard]] const struct stat& status() const { return status_; }

  /// Erases the line of progress, so that something else can be printed.
  void end_progress() noexcept;

 private:
  size_t fill(std::span<u8> buffer, std::optional<u64> offset);
  void show_progress();

  std::string name_;
  std::string activity_;
  Descriptor descriptor_;
  struct stat status_{};
  off_t start_ = 0;  ///< Where a file that was open already stood.
  u64 position_ = 0;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  Deadline since_shown_{0};
};

}  // namespace venturi::files
