// A benchmark's output: a table in the manner of nccl-tests, and JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "tools/bench/sample.hpp"

namespace venturi::bench {

using Row = nlohmann::ordered_json;

/// The fields that every row has, as for one rank without a link.
Row start_row(const Settings& settings, const Sample& sample, size_t bytes, MemorySpace space);

/// Throws unless `file`, if there is one, can be written, but leaves it as it is.
void check_writable(const std::string& file);

void write_json(const std::string& file, const Row& contents);

class Report {
 public:
  /// Checks at once that `json_file` can be written.
  explicit Report(std::string json_file);

  static void comment(const std::string& text);

  /// The next row gets the columns' titles above it.
  void start_table() { has_titles_ = false; }

  /// Prints the row's fields that the table has a column for.
  void add(const Row& row);

  /// Writes the JSON, and returns whether no row has a wrong element.
  bool finish();

 private:
  std::string json_file_;
  Row rows_ = Row::array();
  bool has_titles_ = false;
};

}  // namespace venturi::bench
