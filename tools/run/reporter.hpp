// The process that keeps the tally of `venturi run`, and prints the summary however the program
// ends.
#pragma once

#include <sys/types.h>

#include <string>

namespace venturi::run {

/// This process is to become the program, which may wait for all its children, so the reporter is
/// none. It has a session of its own, ignores signals, and of our files keeps the standard error.
class Reporter {
 public:
  Reporter();

  /// Ends it without a summary.
  ~Reporter();
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  [[nodiscard]] const std::string& tally_name() const { return tally_name_; }

 private:
  pid_t pid_;
  std::string tally_name_;
};

}  // namespace venturi::run
