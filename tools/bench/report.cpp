#include "tools/bench/report.hpp"

#include <iomanip>
#include <iostream>
#include <utility>

#include "base/error.hpp"
#include "tools/files/output_file.hpp"

namespace venturi::bench {
namespace {

struct Column {
  const char* field;
  const char* title;
  const char* unit;
  int width;
  int decimals;
};

constexpr std::array<Column, 20> columns = {{
    {"bytes", "size", "(B)", 12, 0},
    {"count", "count", "(elements)", 12, 0},
    {"type", "type", "", 6, 0},
    {"redop", "redop", "", 6, 0},
    {"time_us", "time", "(us)", 11, 1},
    {"algbw", "algbw", "(GB/s)", 8, 3},
    {"busbw", "busbw", "(GB/s)", 8, 3},
    {"encode_gbps", "encode", "(GB/s)", 9, 2},
    {"decode_gbps", "decode", "(GB/s)", 9, 2},
    {"wrong", "#wrong", "", 7, 0},
    {"ratio", "ratio", "", 8, 3},
    {"delta_percent", "deltas", "(%)", 7, 1},
    {"plain_gbps", "plain", "(GB/s)", 9, 3},
    {"peer_gbps", "peer", "(GB/s)", 9, 3},
    {"speedup", "speedup", "(x peer)", 9, 3},
    {"spread_percent", "spread", "(%)", 7, 1},
    {"over_slowest_stage", "overlap", "(x stage)", 10, 3},
    {"host_time_us", "call", "(us)", 10, 1},
    {"matmul_keeps", "matmul", "(x alone)", 10, 3},
    {"transfer_keeps", "transfer", "(x alone)", 10, 3},
}};

template <class Cell>
void print_line(char lead, const Row& row, Cell cell) {
  std::cout << lead << std::fixed;
  for (const Column& column : columns) {
    if (!row.contains(column.field)) continue;
    std::cout << ' ' << std::setw(column.width) << std::setprecision(column.decimals);
    cell(column, row[column.field]);
  }
  std::cout << '\n' << std::flush;
}

}  // namespace

Row start_row(const Settings& settings, const Sample& sample, size_t bytes, MemorySpace space) {
  return {{"op", settings.op_name()},
          {"data", sample.name},
          {"delta", !sample.base.empty()},
          {"type", name_of(sample.type)},
          {"bytes", bytes},
          {"count", bytes / element_bytes(sample.type)},
          {"ranks", 1},
          {"link", "none"},
          {"memory", space == MemorySpace::device ? "device" : "host"}};
}

void check_writable(const std::string& file) {
  if (!file.empty()) const files::OutputFile never_committed(file);
}

void write_json(const std::string& file, const Row& contents) {
  const std::string text = contents.dump(2, ' ', false, Row::error_handler_t::replace) + '\n';
  files::OutputFile output(file);
  output.write({reinterpret_cast<const u8*>(text.data()), text.size()});
  output.commit();
}

Report::Report(std::string json_file) : json_file_(std::move(json_file)) {
  check_writable(json_file_);
}

void Report::comment(const std::string& text) { std::cout << "# " << text << '\n' << std::flush; }

void Report::add(const Row& row) {
  if (!std::exchange(has_titles_, true)) {
    std::cout << "#\n";
    print_line('#', row, [](const Column& column, const Row&) { std::cout << column.title; });
    print_line('#', row, [](const Column& column, const Row&) { std::cout << column.unit; });
  }
  print_line(' ', row, [](const Column&, const Row& value) {
    if (value.is_string()) {
      std::cout << value.get<std::string>();
    } else {
      std::cout << value.get<double>();
    }
  });
  rows_.push_back(row);
}

bool Report::finish() {
  u64 wrong = 0;
  for (const Row& row : rows_) wrong += row["wrong"].get<u64>();
  comment(concat("Out of bounds values : ", wrong, wrong == 0 ? " OK" : " FAILED"));
  if (!json_file_.empty()) write_json(json_file_, rows_);
  return wrong == 0;
}

}  // namespace venturi::bench
