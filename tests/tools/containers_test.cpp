// The files in containers/ hold generated arrays. NumPy 2.4, PyTorch 2.10 and gguf 0.19 wrote them.
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "tests/harness/harness.hpp"
#include "tests/tools/memory_streams.hpp"
#include "tools/files/piece_reader.hpp"

namespace venturi::test {
namespace {

using files::FileType;

Bytes container(const char* name) {
  std::ifstream file(std::filesystem::path(TEST_CONTAINERS) / name, std::ios::binary);
  REQUIRE(file);
  return {std::istreambuf_iterator(file), {}};
}

/// The sizes and types of the pieces that are not bytes, and then any objection.
std::string arrays_in(const Bytes& file, bool is_pipe = false, FileType by_name = {}) {
  by_name.yields_to_content = true;
  MemorySource source(file, is_pipe);
  files::PieceReader reader(source, by_name, mib);
  MemorySink sink;
  std::string found;
  for (auto piece = reader.next(); !piece.bytes.empty(); piece = reader.next()) {
    sink.write(piece.bytes);
    if (piece.type != ElementType::u8)
      found += concat(piece.bytes.size(), ' ', name_of(piece.type), "; ");
  }
  CHECK(difference(sink.bytes, file) == "");
  return found + reader.objection();
}

std::string npy_record(const std::string& descriptor, const std::string& shape, size_t bytes) {
  const std::string header =
      concat("{'descr': '", descriptor, "', 'fortran_order': False, 'shape': ", shape, ", }\n");
  return concat("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header,
                std::string(bytes, 'x'));
}

Bytes bytes_of(const std::string& text) { return {text.begin(), text.end()}; }

}  // namespace

TEST_CASE("the arrays in .npz, PyTorch's checkpoints and GGUF are found under any name",
          "[tools]") {
  const FileType by_name =
      GENERATE(FileType{}, FileType{FileType::Format::npy}, FileType{.element = ElementType::f64});
  CHECK(arrays_in(container("arrays.npz"), false, by_name) == "2400 f32; 2200 f16; ");
  CHECK(arrays_in(container("model.gguf"), false, by_name) == "2560 f32; 2240 f16; ");
  CHECK(arrays_in(container("model.gguf"), true, by_name) == "2560 f32; 2240 f16; ");
  for (const char* name : {"checkpoint.pt", "protocol4.pt"})
    CHECK(arrays_in(container(name), false, by_name) ==
          "2200 bf16; 2400 i64; 2400 f32; 2200 bf16; ");
}

TEST_CASE("so are several .npy records, and the tensors of a .safetensors", "[tools]") {
  CHECK(arrays_in(bytes_of(npy_record("<f4", "(30, 20)", 2400) + npy_record("<U3", "(5,)", 60) +
                           npy_record("<M8[25s]", "()", 8) + npy_record("<f2", "(0, 7)", 0) +
                           npy_record("<i8", "(300,)", 2400))) == "2400 f32; 2400 i64; ");
  CHECK(arrays_in(bytes_of(npy_record("<f4", "(9223372036854775807, 4)", 40))) == "40 f32; ");
  const std::string header = R"({"a":{"dtype":"BF16","data_offsets":[0,8]}})";
  CHECK(arrays_in(bytes_of(concat(static_cast<char>(header.size()), std::string(7, '\0'), header,
                                  "12345678"))) == "8 bf16; ");
}

TEST_CASE("a container that cannot be read is bytes, and the cause is named", "[tools]") {
  const Bytes zip = container("arrays.npz");
  CHECK_THAT(arrays_in(zip, true), mentions("a zip file") && mentions("pipe"));
  CHECK_THAT(arrays_in({zip.begin(), zip.end() - 30}), mentions("listing is missing"));
  const bool is_pipe = GENERATE(false, true);
  const auto gguf_with = [&](size_t offset, auto value) {
    Bytes file = container("model.gguf");
    store(&file[offset], value);
    return arrays_in(file, is_pipe);
  };
  CHECK_THAT(gguf_with(4, u32{9}), mentions("version, 9,"));
  CHECK_THAT(gguf_with(8, u64{1} << 40), mentions("tensors, and the limit is"));
  CHECK_THAT(gguf_with(24, ~u64{0}), mentions("longer than the limit"));
  CHECK_THAT(gguf_with(24, u64{9000}), mentions("truncated"));
}

TEST_CASE("a file that only starts like a container keeps its own type", "[tools]") {
  CHECK(arrays_in(bytes_of("int f() { return 1; }")) == "");
  CHECK(arrays_in(bytes_of("GGUF and so on.."), false, {.element = ElementType::f32}) ==
        "16 f32; ");
}

TEST_CASE("the pieces of a damaged container still make it up", "[tools]") {
  std::mt19937_64 random(1);
  for (const char* name : {"arrays.npz", "checkpoint.pt", "protocol4.pt", "model.gguf"}) {
    const Bytes whole = container(name);
    for (int turn = 0; turn < 300; ++turn) {
      Bytes file = whole;
      damage(turn % 2 == 0 ? std::span(file) : std::span(file).last(700), 700, random);
      arrays_in(file, turn % 5 == 0);
    }
  }
}

}  // namespace venturi::test
