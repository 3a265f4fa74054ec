// Brings together the figures of a job's ranks on this host, each of which has a `venturi run` of
// its own. They share a lock on a temporary file, and add to it as they end. The last one reads it.
#pragma once

#include <optional>

#include "base/descriptor.hpp"
#include "dropin/tally.hpp"
#include "tools/run/summary.hpp"

namespace venturi::run {

class JobFile {
 public:
  /// Without a launcher that it knows, or a file, the rank stands alone.
  JobFile();

  [[nodiscard]] int descriptor() const { return file_.get(); }

  /// Empty if another rank is to report them.
  std::optional<Summary> leave(const dropin::Tally& tally);

 private:
  std::string path_;
  Descriptor file_;
};

}  // namespace venturi::run
