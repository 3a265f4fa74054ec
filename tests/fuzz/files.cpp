// Any bytes as a packed file, and as each kind of file that holds arrays.
#include "tests/fuzz/fuzz.hpp"
#include "tests/tools/memory_streams.hpp"
#include "tools/files/packed_file.hpp"
#include "tools/files/torch_storages.hpp"

namespace venturi::fuzz {
namespace {

using files::FileType;

void check_file(std::span<const u8> file) {
  static files::BlockQueue queue(MemorySpace::host, files::max_block_bytes, 1);
  try {
    test::MemorySource source(file);
    test::MemorySink sink;
    files::unpack(source, queue, sink);
  } catch (const Error& error) {
    require(error.status() == Status::invalid_argument, "a bad file is refused as such");
  }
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
