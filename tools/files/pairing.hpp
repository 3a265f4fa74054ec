// Finds what goes with a file in its base: arrays by their names, and other bytes by their places.
#pragma once

#include <map>
#include <unordered_map>

#include "tools/files/base.hpp"
#include "tools/files/layout.hpp"

namespace venturi::files {

class Pairing {
 public:
  /// Reads the headers of the base's files, which have those `paths`.
  Pairing(Base& base, const std::vector<std::string>& paths);

  /// Sets the base's anchors for the file whose earlier version would have `path`. An array is
  /// looked for in that, then in the files beside it, since it may have changed shards, then in
  /// all.
  void pair(const std::string& path, const NamedArrays& arrays);

 private:
  /// By path, with its number once it is in use.
  using Files = std::map<std::string, std::optional<u64>>;

  struct Place {
    Files::iterator file;
    u64 begin;
  };

  void add_anchor(u64 start, Place place);

  Base& base_;
  Files files_;
  /// By a hash of a name and where it is looked for. A collision costs some ratio, and no more.
  std::unordered_map<u64, Place> arrays_;
};

}  // namespace venturi::files
