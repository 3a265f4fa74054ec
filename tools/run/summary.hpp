// What `venturi run` says at the end.
#pragma once

#include <string>
#include <vector>

#include "dropin/figures.hpp"

namespace venturi::run {

/// Of one process, or of all that a job has on this host.
struct Summary {
  dropin::Figures figures;
  std::vector<std::string> verdicts;

  /// Unless it is empty, or there already.
  void note(const std::string& verdict);

  [[nodiscard]] std::string text() const;

  /// The same as one line.
  [[nodiscard]] std::string json() const;
};

}  // namespace venturi::run
