// The process that keeps the tally of `venturi run`, and prints the summary however the program
// ends.
#pragma once

#include <string>

#include "dropin/tally.hpp"

namespace venturi::run {

/// This process is to become the program, which may wait for all its children, so the reporter is
/// none. It has a session of its own, ignores signals, and of the program's files keeps the
/// standard error.
class Reporter {
 public:
  struct Outputs {
    bool prints;
    Descriptor json;  ///< If there is one.
  };

  explicit Reporter(const Outputs& outputs);

  /// It then ends with this process, without a summary.
  ~Reporter();
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;

  [[nodiscard]] const std::string& tally_name() const { return tally_name_; }

 private:
  dropin::Tally* counts_;
  std::string tally_name_;
};

}  // namespace venturi::run
