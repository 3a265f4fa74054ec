// Files and folders that are removed unless their work is finished, also if a signal ends it.
#pragma once

#include <deque>
#include <filesystem>

namespace venturi::files {

/// A process has one at a time.
class Drafts {
 public:
  Drafts() = default;
  ~Drafts();
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;

  /// Adds, and returns, a hidden name that nothing in the folder has.
  std::string add_in(const std::filesystem::path& folder);

  /// Before it is made, and after the folder that it is in.
  void add(std::string path);

  void keep();

  /// A list that a signal handler can walk.
  struct Link {
    std::string path;
    const Link* earlier;
  };

 private:
  std::deque<Link> links_;
};

}  // namespace venturi::files
