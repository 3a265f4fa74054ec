// Any bytes as a packed file, and as each kind of file that holds arrays.
#include <filesystem>

#include "tests/fuzz/fuzz.hpp"
#include "tests/tools/packing.hpp"
#include "tools/files/runs.hpp"
#include "tools/files/torch_storages.hpp"

namespace venturi::fuzz {
namespace {

using files::FileType;

void check_packed(std::span<const u8> file) {
  static files::BlockQueue queue(MemorySpace::host, files::max_block_bytes, 1);
  static const Bytes earlier = usual_base(base_file_bytes);
  files::Base base = test::base_of(earlier);
  try {
    for (const auto& [entry, bytes] : test::unpacked_folder(file, queue, &base)) {
      const std::filesystem::path path = entry.path.c_str();
      require(path.is_relative() && std::ranges::count(path, "..") == 0, "paths stay inside");
    }
  } catch (const Error& error) {
    require(error.status() == Status::invalid_argument, "a bad file is refused as such");
  }
}

/// Checksums keep most changes to a packed file from its anchors.
void check_anchors(std::span<const u8> bytes) {
  const Bytes earlier = usual_base(base_file_bytes);
  files::Base base = test::base_of(earlier);
  base.paths = {""};
  base.anchors.resize(bytes.size() / sizeof(files::Anchor));
  std::memcpy(base.anchors.data(), bytes.data(), bytes.size());
  for (files::Anchor& anchor : base.anchors) anchor.base_file = 0;
  std::ranges::sort(base.anchors, {}, &files::Anchor::start);
  static files::BlockQueue queue(MemorySpace::host, kib, 1);
  test::MemorySource source(earlier);
  files::PieceReader pieces(source, {.element = ElementType::bf16}, kib);
  test::MemorySink sink;
  files::PackedWriter writer(Codec::automatic, queue, sink, &base);
  writer.add(pieces);
  writer.finish();
  check_packed(sink.bytes);
}

/// Checksums keep most changes to a packed file from its field codes too.
void check_fields(std::span<const u8> bytes) {
  static files::FieldCoder coder;
  Bytes block(field_block_bytes);
  std::ignore = coder.decode(bytes, block);
  const size_t group_bytes = 1 + bytes.size() % 20;
  const ElementType type = bytes.size() % 3 == 0 ? ElementType::bf16 : ElementType::u8;
  const std::span<const u8> code = coder.encode(bytes, type, group_bytes, 2 * bytes.size());
  block.resize(bytes.size());
  require(code.empty() || (coder.decode(code, block) && std::ranges::equal(block, bytes)),
          "a field code gives its block back");
}

void check_file(std::span<const u8> file) {
  check_fields(file);
  check_packed(file);
  // Checksums keep most changes to a packed folder from its entries.
  if (file.size() < 64)
    check_packed(test::packed({{{S_IFDIR, ""}, {}}, {{S_IFREG, {file.begin(), file.end()}}, {}}}));
  if (file.size() == 2 * sizeof(files::Anchor)) check_anchors(file);
  Bytes copy(file.begin(), file.end());
  const u8* next = copy.data();
  // As bytes, the search for their type would take most of the time.
  for (const files::Run& run :
       files::runs_in({copy, ElementType::bf16, files::ByteOrder::unknown})) {
    require(run.bytes.data() == next, "runs follow each other");
    next += run.bytes.size();
  }
  require(next == copy.data() + copy.size(), "the runs make up the piece");
  using enum FileType::Format;
  for (const FileType::Format format : {raw, npy, safetensors, zip, gguf}) {
    test::MemorySource source(file, file.size() % 4 == 3);
    test::MemorySink sink;
    files::PieceReader pieces(source, {.format = format, .yields_to_content = format == raw}, 104);
    for (auto piece = pieces.next(); !piece.bytes.empty(); piece = pieces.next())
      sink.write(piece.bytes);
    require(std::ranges::equal(sink.bytes, file), "the pieces make up the file");
  }
  require(files::torch_storage_types(files::as_text(file)).size() <= file.size() / 3,
          "each storage takes opcodes");
}

}  // namespace
}  // namespace venturi::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  venturi::fuzz::check_file({data, size});
  return 0;
}
