// A folder whose files appear only when all are whole, and replace nothing.
#pragma once

#include <vector>

#include "base/descriptor.hpp"
#include "tools/files/drafts.hpp"
#include "tools/files/entry.hpp"
#include "tools/files/streams.hpp"

namespace venturi::files {

/// It makes no links, and works in a draft of its own, so no path can lead anywhere else.
class OutputFolder final : public Sink {
 public:
  /// The path is new, or a folder that has none of the names that are to come.
  explicit OutputFolder(const std::string& path);

  /// As PackedReader gives them. What is written goes to the last one.
  void start(const Entry& entry);
  void write(std::span<const u8> bytes) override;
  void commit();

  [[nodiscard]] u64 size() const { return size_; }
  [[nodiscard]] u64 files() const { return files_; }

 private:
  void end_file();
  void check_unused(const std::string& name) const;

  std::filesystem::path target_;
  bool exists_ = false;
  Drafts drafts_;
  std::filesystem::path draft_;     ///< In the target if that exists, and otherwise beside it.
  std::vector<std::string> names_;  ///< At the top, if they have to be moved one by one.
  std::string entry_name_;          ///< For messages.
  Descriptor file_;
  u64 size_ = 0;
  u64 files_ = 0;
};

}  // namespace venturi::files
