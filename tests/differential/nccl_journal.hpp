// A rank's file of what became of each program. nccl.sh reads it, and so does a later run, for the
// stock library's results. Its lines:
//
//   begin NAME                         a seed, "opening" or "closing"
//   fault NAME TEXT
//   end NAME FINGERPRINT DIGEST...     unless the job ended first
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

#include "tests/differential/nccl_arena.hpp"

namespace venturi::differential {

struct Results {
  u64 fingerprint = 0;  ///< Of the program's text.
  Digests digests;
};

class Journal {
 public:
  /// Appends to what is there.
  Journal(const std::filesystem::path& folder, int rank);

  void begin(const std::string& name);
  void fault(std::string text);
  void end(const Results& results);

  /// By name.
  static std::map<std::string, Results> read(const std::filesystem::path& folder, int rank);

 private:
  std::mutex mutex_;
  std::ofstream file_;
  int rank_;
  std::string name_;
};

}  // namespace venturi::differential
