#include "tools/bench/command.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.hpp"
#include "base/parse.hpp"
#include "tools/bench/codec_bench.hpp"
#include "tools/bench/comm_bench.hpp"
#include "tools/files/file_type.hpp"
#include "tools/support/memory_flag.hpp"

namespace venturi::bench {
namespace {

/// As typed. The library's parsers read them, so that flags and variables take the same spellings.
struct Arguments {
  std::vector<std::string> ops, data_files, base_files;
  std::string memory, link, codec, min_bytes, max_bytes;
  std::string bytes = "256M";
  std::string reduction = "sum";
  size_t factor = 2;
  Settings settings;
};

size_t positive_bytes(std::string_view flag, const std::string& text) {
  const size_t bytes = parse_bytes(flag, text);
  if (bytes == 0) throw Error(Status::invalid_argument, flag, " must be at least 1 byte");
  return bytes;
}

std::vector<size_t> sizes_of(const Arguments& arguments) {
  if (arguments.min_bytes.empty()) return {positive_bytes("--bytes", arguments.bytes)};
  const size_t first = positive_bytes("-b", arguments.min_bytes);
  const size_t last = positive_bytes("-e", arguments.max_bytes);
  if (first > last) throw Error(Status::invalid_argument, "-b is larger than -e");
  std::vector<size_t> sizes;
  for (size_t size = first; size <= last; size *= arguments.factor) sizes.push_back(size);
  return sizes;
}

std::vector<std::string_view> op_names() {
  std::vector<std::string_view> names = {"codec"};
  names.insert(names.end(), support::pattern_names.begin(), support::pattern_names.end());
  return names;
}

/// Such a flag takes all the words that follow it, so those that name an operation are handed back.
void reclaim_ops(std::string_view flag, std::vector<std::string>& words,
                 std::vector<std::string>& ops) {
  const std::vector<std::string_view> names = op_names();
  std::vector<std::string> files;
  for (const std::string& word : words) {
    const bool is_op = std::find(names.begin(), names.end(), normalised(word)) != names.end();
    (is_op ? ops : files).push_back(word);
  }
  if (files.empty() && !words.empty()) {
    throw Error(Status::invalid_usage, flag, " has no file: '", words.front(),
                "' is an operation, and a file of that name is written ./", words.front());
  }
  words = files;
}

Settings settings_of(const Arguments& arguments, const std::string& op_name) {
  Settings settings = arguments.settings;
  if (const size_t op = parse_choice("OP", op_name, op_names()); op > 0) {
    settings.pattern = static_cast<support::Pattern>(op - 1);
  }
  if (!settings.pattern && !settings.trace_file.empty()) {
    throw Error(Status::invalid_usage, "--trace needs an operation between ranks, not codec");
  }
  if (!arguments.base_files.empty() && settings.pattern &&
      !support::Call{*settings.pattern}.can_be_delta()) {
    throw Error(Status::invalid_usage, settings.op_name(),
                " takes no --base: codec, send, sendrecv, broadcast and allgather do");
  }
  settings.sizes = sizes_of(arguments);
  settings.reduction =
      static_cast<ReduceOp>(parse_choice("--op", arguments.reduction, reduce_op_names));
  settings.memory = support::parse_memory_flag(arguments.memory);
  if (!arguments.link.empty()) {
    settings.options.link = link_names.at(parse_choice("--link", arguments.link, link_names));
  }
  if (!arguments.codec.empty()) {
    settings.options.codec = name_of(codec::parse_codec("--codec", arguments.codec));
  }
  return settings;
}

std::vector<Settings> operations_of(const Arguments& arguments) {
  if (arguments.ops.empty()) {
    throw Error(Status::invalid_usage, "OP is required, one or more of: ", listed(op_names()));
  }
  std::vector<Settings> operations;
  for (const std::string& op_name : arguments.ops) {
    operations.push_back(settings_of(arguments, op_name));
    if (operations.back().pattern.has_value() != operations.front().pattern.has_value()) {
      throw Error(Status::invalid_usage, "codec cannot share a job with operations between ranks");
    }
  }
  return operations;
}

/// All are read first, so that a mistake costs no measurements.
std::vector<Sample> samples_of(std::vector<std::string> files,
                               const std::vector<std::string>& bases, const Settings& settings) {
  if (!bases.empty() && bases.size() != files.size()) {
    throw Error(Status::invalid_usage, "--base needs one file for each of --data, but has ",
                bases.size(), " for ", files.size());
  }
  if (files.empty()) files.emplace_back();
  std::vector<Sample> samples;
  for (const std::string& file : files) {
    Sample& sample = samples.emplace_back(load_sample(settings, file));
    if (!bases.empty()) load_base(settings, bases[samples.size() - 1], sample);
    // Programs send as bytes what NCCL has no type for.
    if (settings.pattern && static_cast<size_t>(sample.type) >= operation_type_count) {
      sample.type = ElementType::u8;
    }
  }
  return samples;
}

}  // namespace

void add_command(CLI::App& app, int& exit_code) {
  const auto arguments = std::make_shared<Arguments>();
  Settings& settings = arguments->settings;
  CLI::App& bench = *app.add_subcommand(
      "bench", "Time the codec, or operations under mpirun, beside their peers, and check them");
  bench.add_option("OP", arguments->ops, "Required, one or more of: " + listed(op_names()));
  bench.add_option("--data", arguments->data_files,
                   "Raw arrays, .npy or .safetensors files, each repeated to the size (default: "
                   "generated tensor-like data)");
  CLI::Option* base = bench.add_option("--base", arguments->base_files,
                                       "An earlier version of each of those: measure deltas");
  bench.add_flag("--stale", settings.has_stale_bases, "Give each rank a base that no other has")
      ->needs(base);
  bench.add_option("--type", settings.type,
                   files::list_file_types() +
                       " (default: the file's extension, the type with the most bytes in it, or "
                       "bf16)");
  CLI::Option* bytes = bench.add_option("--bytes", arguments->bytes,
                                        "Message size: that of the largest buffer (default: 256M)");
  CLI::Option* first =
      bench.add_option("-b,--minbytes", arguments->min_bytes, "First size of a sweep");
  CLI::Option* last =
      bench.add_option("-e,--maxbytes", arguments->max_bytes, "Last size of a sweep");
  first->needs(last)->excludes(bytes);
  last->needs(first);
  bench.add_option("-f,--stepfactor", arguments->factor, "Factor between sizes (default: 2)")
      ->check(CLI::Range(2, 1024));
  bench.add_option("--link", arguments->link, listed(link_names));
  bench.add_option("--memory", arguments->memory,
                   "device, host (default: device, if there is one)");
  bench.add_option("--codec", arguments->codec, listed(codec::codec_names()));
  bench.add_option("--op", arguments->reduction, listed(reduce_op_names) + " (default: sum)");
  bench.add_option("--root", settings.root,
                   "For broadcast, reduce, gather and scatter (default: 0)");
  bench.add_flag("--in-place", settings.in_place, "Use one buffer for the input and the output");
  bench
      .add_option("--split", settings.parts,
                  "Split the ranks into this many communicators, which run side by side")
      ->check(CLI::Range(1, 100000));
  bench
      .add_option("-n,--runs", settings.runs, "Timed runs, of which the median counts (default: 5)")
      ->check(CLI::Range(1, 100000));
  bench
      .add_option("--seconds", settings.enough_seconds,
                  "Between ranks: make no further run of a size once its runs took this long")
      ->check(CLI::PositiveNumber);
  bench.add_flag("!--no-peers", settings.peers, "For codec: leave out nvCOMP and zstd");
  bench.add_flag("--stages", settings.stages, "Also time encode, link and decode, each alone");
  bench.add_flag("--host-time", settings.host_time,
                 "Also time the call itself, behind a kernel of 100 ms");
  bench
      .add_option(
          "--beside-matmul", settings.beside_matmul,
          "Also run beside matrix products on rank 0, with cuBLAS told to spare this many SMs")
      ->check(CLI::Range(0, 64));
  bench.add_option("--json", settings.json_file, "Also write the rows to this file");
  bench.add_option("--trace", settings.trace_file,
                   "Also write a timeline of one call of the last size, for ui.perfetto.dev");
  bench.callback([arguments, &exit_code] {
    reclaim_ops("--data", arguments->data_files, arguments->ops);
    reclaim_ops("--base", arguments->base_files, arguments->ops);
    const std::vector<Settings> operations = operations_of(*arguments);
    const Settings& common = operations.front();
    const std::vector<Sample> samples =
        samples_of(arguments->data_files, arguments->base_files, common);
    if (operations.size() * samples.size() > 1 && !common.trace_file.empty()) {
      throw Error(Status::invalid_usage, "--trace takes one operation and one file");
    }
    const auto run = common.pattern ? run_comm_bench : run_codec_bench;
    exit_code = run(operations, samples) ? 0 : 1;
  });
}

}  // namespace venturi::bench
