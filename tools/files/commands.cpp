#include "tools/files/commands.hpp"

#include <CLI/CLI.hpp>
#include <iomanip>
#include <iostream>

#include "base/cores.hpp"
#include "base/parse.hpp"
#include "codec/catalog.hpp"
#include "tools/files/base_on_disk.hpp"
#include "tools/files/input_file.hpp"
#include "tools/files/inspect.hpp"
#include "tools/files/listing.hpp"
#include "tools/files/output_file.hpp"
#include "tools/files/output_folder.hpp"
#include "tools/files/packed_reader.hpp"
#include "tools/files/packed_writer.hpp"
#include "tools/files/pairing.hpp"
#include "tools/support/memory_flag.hpp"

namespace venturi::files {
namespace {

/// As typed.
struct Arguments {
  std::string input, output, type, memory, link_gbps;
  std::string codec = "auto";
  std::optional<std::string> base;
};

/// Reads the headers, and warns of a bad one.
PieceReader pieces_of(InputFile& input, const Arguments& arguments, size_t max_piece_bytes) {
  FileType type = file_type_of(input.name(), arguments.type);
  type.yields_to_content = arguments.type.empty();
  PieceReader pieces(input, type, max_piece_bytes);
  if (!pieces.objection().empty()) {
    input.end_progress();
    std::cerr << "venturi: warning: " << pieces.objection() << '\n';
  }
  return pieces;
}

/// `--base` of the commands that pair files with it, if it was given.
class GivenBase {
 public:
  explicit GivenBase(const Arguments& arguments, const OutputFile* output = nullptr)
      : base_(base_on_disk(arguments.base.value_or(""), output)) {
    if (!arguments.base) return;
    pairing_.emplace(base_, paths_in_base(*arguments.base));
    if (is_folder(*arguments.base))
      path_of_single_file_ = std::filesystem::path(arguments.input).filename();
  }

  Base* get() { return pairing_ ? &base_ : nullptr; }

  /// `path` is in the input's folder, or empty.
  void pair(const std::string& path, const PieceReader& pieces) {
    if (pairing_) pairing_->pair(path.empty() ? path_of_single_file_ : path, pieces.arrays());
  }

 private:
  Base base_;
  std::optional<Pairing> pairing_;
  std::string path_of_single_file_;
};

std::string path_of(const Listed& listed, const Arguments& arguments) {
  return std::filesystem::path(arguments.input) / listed.entry.path;
}

/// Where a summary goes without spoiling the output.
std::ostream& beside(const OutputFile& output) {
  return output.is_written_as_it_goes() ? std::cerr : std::cout;
}

BlockQueue queue_for(const Arguments& arguments) {
  // More would wait for the thread that reads and writes.
  constexpr u32 most_threads = 32;
  const MemorySpace space = support::available_space(
      support::parse_memory_flag(arguments.memory).value_or(MemorySpace::host));
  const Cores cores = count_cores();
  return {space, max_block_bytes,
          space == MemorySpace::host ? std::min({cores.own, cores.of_host, most_threads}) : 1};
}

void end_packing(PackedWriter& writer, OutputFile& output, u64 input_bytes) {
  writer.finish();
  output.commit();
  beside(output) << "packed " << input_bytes << " bytes into " << output.size() << ": ratio "
                 << std::fixed << std::setprecision(3)
                 << static_cast<double>(input_bytes) / static_cast<double>(output.size()) << '\n';
}

/// Returns how many bytes it had.
u64 add_file(PackedWriter& writer, InputFile& input, const Arguments& arguments, GivenBase& base,
             const std::string& path = "") {
  PieceReader pieces = pieces_of(input, arguments, max_block_bytes);
  base.pair(path, pieces);
  writer.add(pieces);
  input.end_progress();
  return input.position();
}

void pack_file(const Arguments& arguments, Codec codec) {
  InputFile input(arguments.input, "packing");
  BlockQueue queue = queue_for(arguments);
  OutputFile output(arguments.output, input.status());
  GivenBase base(arguments, &output);
  PackedWriter writer(codec, queue, output, base.get());
  end_packing(writer, output, add_file(writer, input, arguments, base));
}

void pack_folder(const Arguments& arguments, Codec codec) {
  const std::vector<Listed> listing = list_folder(arguments.input);
  // The packed file is as private as anything in it.
  struct stat origin{};
  origin.st_mode = DEFFILEMODE;
  for (const Listed& listed : listing) origin.st_mode &= listed.entry.mode;
  origin.st_mode |= S_IFREG | S_IRUSR | S_IWUSR;
  BlockQueue queue = queue_for(arguments);
  OutputFile output(arguments.output, origin);
  for (const Listed& listed : listing) {
    if (output.is_file(listed.device, listed.inode)) {
      throw Error(Status::invalid_argument, "the output is ", printable(path_of(listed, arguments)),
                  ", which is part of the input");
    }
  }
  GivenBase base(arguments, &output);
  PackedWriter writer(codec, queue, output, base.get());
  u64 bytes = 0;
  for (const Listed& listed : listing) {
    writer.add(listed.entry);
    if (listed.entry.is_folder()) continue;
    InputFile input(path_of(listed, arguments), "packing " + printable(listed.entry.path));
    bytes += add_file(writer, input, arguments, base, listed.entry.path);
  }
  end_packing(writer, output, bytes);
}

void run_pack(const Arguments& arguments) {
  file_type_of("", arguments.type);  // A bad one is refused before anything is written.
  const Codec codec = codec::parse_codec("--codec", arguments.codec);
  (is_folder(arguments.input) ? pack_folder : pack_file)(arguments, codec);
}

void run_unpack(const Arguments& arguments) {
  InputFile input(arguments.input, "unpacking");
  BlockQueue queue = queue_for(arguments);
  PackedReader reader(input);
  const auto unpack = [&](Sink& sink, const PackedReader::StartEntry& start_entry,
                          const OutputFile* spoiler) {
    Base base = base_on_disk(arguments.base.value_or(""), spoiler);
    reader.unpack(queue, sink, start_entry, arguments.base ? &base : nullptr);
  };
  if (reader.holds_folder()) {
    OutputFolder output(arguments.output);
    unpack(output, [&](const Entry& entry) { output.start(entry); }, nullptr);
    output.commit();
    input.end_progress();
    std::cout << "unpacked " << output.size() << " bytes in " << output.files()
              << (output.files() == 1 ? " file\n" : " files\n");
    return;
  }
  OutputFile output(arguments.output, input.status());
  // Any other output can be the base, which it replaces only once it is whole.
  unpack(output, {}, output.is_written_as_it_goes() ? &output : nullptr);
  output.commit();
  input.end_progress();
  beside(output) << "unpacked " << output.size() << " bytes\n";
}

void add_file(Inspector& inspector, InputFile& input, const Arguments& arguments, GivenBase& base,
              const std::string& path = "") {
  PieceReader pieces = pieces_of(input, arguments, inspected_piece_bytes);
  base.pair(path, pieces);
  inspector.add(pieces, input.size(), base.get());
  input.end_progress();
}

void inspect_file(const Arguments& arguments, std::vector<ModelLink> links) {
  InputFile input(arguments.input, "inspecting");
  const u64 bytes = input.size().value_or(0);
  GivenBase base(arguments);
  Inspector inspector(std::move(links), bytes);
  add_file(inspector, input, arguments, base);
  print(inspector.result(), input.name(), bytes, std::cout);
}

void inspect_folder(const Arguments& arguments, std::vector<ModelLink> links) {
  const std::vector<Listed> listing = list_folder(arguments.input);
  u64 bytes = 0;
  for (const Listed& listed : listing) bytes += listed.bytes;
  GivenBase base(arguments);
  Inspector inspector(std::move(links), bytes);
  for (const Listed& listed : listing) {
    if (listed.bytes == 0 || inspector.passes_over(listed.bytes)) continue;
    InputFile input(path_of(listed, arguments), "inspecting " + printable(listed.entry.path));
    add_file(inspector, input, arguments, base, listed.entry.path);
  }
  print(inspector.result(), printable(arguments.input), bytes, std::cout);
}

void run_inspect(const Arguments& arguments) {
  file_type_of("", arguments.type);
  std::optional<double> gbps;
  if (!arguments.link_gbps.empty()) gbps = parse_gbps("--link-gbps", arguments.link_gbps);
  (is_folder(arguments.input) ? inspect_folder : inspect_file)(arguments, model_links(gbps));
}

}  // namespace

void add_commands(CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  const auto add = [&](const char* name, const char* description, void (*run)(const Arguments&)) {
    return app.add_subcommand(name, description)->callback([arguments, run] { run(*arguments); });
  };
  CLI::App* const pack = add("pack", "Compress a file or a folder", run_pack);
  CLI::App* const unpack = add("unpack", "Restore what was packed", run_unpack);
  CLI::App* const inspect =
      add("inspect",
          "Show each codec's ratio on a file or a folder, and a model of the speed-up on links",
          run_inspect);
  inspect->add_option("FILE", arguments->input, "Any file or folder, or - for the standard input")
      ->required();
  pack->add_option("IN", arguments->input, "A file, a folder, or - for the standard input")
      ->required();
  unpack->add_option("IN", arguments->input, "A file, or - for the standard input")->required();
  const std::string output = "A file, which is replaced on success, or - for the standard output";
  pack->add_option("OUT", arguments->output, output)->required();
  unpack
      ->add_option("OUT", arguments->output,
                   output + ". For a packed folder, a folder, in which nothing is replaced")
      ->required();
  for (CLI::App* const command : {pack, unpack}) {
    command->add_option("--memory", arguments->memory,
                        "host to work on the CPU's cores, device on the GPU (default: host)");
  }
  unpack->add_option("--base", arguments->base,
                     "The file or folder that it was packed against. OUT may be that file");
  for (CLI::App* const command : {pack, inspect}) {
    command->add_option("--base", arguments->base,
                        "An earlier version, as a file or a folder: keep only what changed");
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
