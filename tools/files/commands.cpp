#include "tools/files/commands.hpp"

#include <CLI/CLI.hpp>
#include <iomanip>
#include <iostream>

#include "base/cores.hpp"
#include "base/parse.hpp"
#include "codec/catalog.hpp"
#include "tools/files/input_file.hpp"
#include "tools/files/inspect.hpp"
#include "tools/files/output_file.hpp"
#include "tools/files/packed_file.hpp"
#include "tools/support/memory_flag.hpp"

namespace venturi::files {
namespace {

/// As typed.
struct Arguments {
  std::string input, output, type, memory, link_gbps;
  std::string codec = "auto";
};

FileType type_of_input(const Arguments& arguments) {
  FileType type = file_type_of(arguments.input, arguments.type);
  type.yields_to_content = arguments.type.empty();
  return type;
}

void warn_of_header(const PieceReader& pieces, InputFile& input) {
  if (pieces.objection().empty()) return;
  input.end_progress();
  std::cerr << "venturi: warning: " << pieces.objection() << '\n';
}

/// Where a summary goes without spoiling the output.
std::ostream& beside(const OutputFile& output) {
  return output.is_written_as_it_goes() ? std::cerr : std::cout;
}

BlockQueue queue_for(const Arguments& arguments) {
  // More would wait for the thread that reads and writes.
  constexpr u32 most_threads = 32;
  const MemorySpace space = support::available_space(support::parse_memory_flag(arguments.memory));
  const Cores cores = count_cores();
  return {space, max_block_bytes,
          space == MemorySpace::host ? std::min({cores.own, cores.of_host, most_threads}) : 1};
}

void run_pack(const Arguments& arguments) {
  const FileType type = type_of_input(arguments);
  const Codec codec = codec::parse_codec("--codec", arguments.codec);
  InputFile input(arguments.input, "packing");
  BlockQueue queue = queue_for(arguments);
  OutputFile output(arguments.output, input.status());
  PieceReader pieces(input, type, max_block_bytes);
  warn_of_header(pieces, input);
  pack(pieces, codec, queue, output);
  output.commit();
  input.end_progress();
  beside(output) << "packed " << input.position() << " bytes into " << output.size() << ": ratio "
                 << std::fixed << std::setprecision(3)
                 << static_cast<double>(input.position()) / static_cast<double>(output.size())
                 << '\n';
}

void run_unpack(const Arguments& arguments) {
  InputFile input(arguments.input, "unpacking");
  BlockQueue queue = queue_for(arguments);
  OutputFile output(arguments.output, input.status());
  unpack(input, queue, output);
  output.commit();
  input.end_progress();
  beside(output) << "unpacked " << output.size() << " bytes\n";
}

void run_inspect(const Arguments& arguments) {
  const FileType type = type_of_input(arguments);
  std::optional<double> gbps;
  if (!arguments.link_gbps.empty()) gbps = parse_gbps("--link-gbps", arguments.link_gbps);
  InputFile input(arguments.input, "inspecting");
  PieceReader pieces(input, type, inspected_piece_bytes);
  warn_of_header(pieces, input);
  const Inspection inspection = inspect(pieces, input.size(), model_links(gbps));
  input.end_progress();
  print(inspection, input, std::cout);
}

}  // namespace

void add_commands(CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  const auto add = [&](const char* name, const char* description, void (*run)(const Arguments&)) {
    return app.add_subcommand(name, description)->callback([arguments, run] { run(*arguments); });
  };
  CLI::App* const pack = add("pack", "Compress a file", run_pack);
  CLI::App* const unpack = add("unpack", "Restore a file that was packed", run_unpack);
  CLI::App* const inspect =
      add("inspect", "Show each codec's ratio on a file, and a model of the speed-up on links",
          run_inspect);
  inspect->add_option("FILE", arguments->input, "Any file, or - for the standard input")
      ->required();
  for (CLI::App* const command : {pack, unpack}) {
    command->add_option("IN", arguments->input, "A file, or - for the standard input")->required();
    command
        ->add_option("OUT", arguments->output,
                     "A file, which is replaced on success, or - for the standard output")
        ->required();
    command->add_option(
        "--memory", arguments->memory,
        "device to work on the GPU, host on the CPU (default: device, if there is one)");
  }
  for (CLI::App* const command : {pack, inspect}) {
    command->add_option(
        "--type", arguments->type,
        list_file_types() +
            " (default: by the content, the extension, or else bytes, whose type is worked out)");
  }
  pack->add_option("--codec", arguments->codec, listed(codec::codec_names()) + " (default: auto)");
  inspect->add_option("--link-gbps", arguments->link_gbps,
                      "Model a network of so many Gbit/s (default: common links)");
}

}  // namespace venturi::files
