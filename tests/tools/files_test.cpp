#include "codec/catalog.hpp"
#include "tests/harness/harness.hpp"
#include "tests/harness/kinds.hpp"
#include "tests/tools/packing.hpp"
#include "tools/files/inspect.hpp"

namespace venturi::test {
namespace {

using files::FileType;
using Pieces = std::vector<std::pair<size_t, std::string>>;

constexpr FileType npy{FileType::Format::npy};
constexpr FileType safetensors{FileType::Format::safetensors};

/// Also checks that the file survives packing.
Pieces pieces_of(const Bytes& file, FileType type, const std::string& objection = "") {
  CHECK(difference(unpacked(packed(file, type)), file) == "");
  MemorySource source(file);
  files::PieceReader reader(source, type, mib);
  CHECK(reader.objection().empty() == objection.empty());
  CHECK_THAT(reader.objection(), mentions(objection));
  Pieces pieces;
  for (auto piece = reader.next(); !piece.bytes.empty(); piece = reader.next()) {
    pieces.emplace_back(piece.bytes.size(), name_of(piece.type));
  }
  return pieces;
}

/// The header is padded to 256 bytes, and `data_bytes` follow.
template <class Length>
Bytes with_header(const std::string& start, std::string header, size_t data_bytes) {
  header.resize(256 - start.size() - sizeof(Length), ' ');
  Bytes file = support::random_bytes(256 + data_bytes, 1);
  std::ranges::copy(start, file.begin());
  store(&file[start.size()], static_cast<Length>(header.size()));
  std::ranges::copy(header, &file[start.size() + sizeof(Length)]);
  return file;
}

Bytes npy_file(const std::string& descriptor, size_t data_bytes) {
  return with_header<u16>({"\x93NUMPY\1\0", 8},
                          "{'descr': " + descriptor + ", 'fortran_order': False, 'shape': (8,), }",
                          data_bytes);
}

std::string tensor(const char* dtype, u64 begin, u64 end) {
  return concat('"', dtype, begin, R"(":{"dtype":")", dtype, R"(","data_offsets":[)", begin, ',',
                end, "]}");
}

}  // namespace

TEST_CASE("a type comes from the flag, or else from the extension, in any letter case", "[tools]") {
  CHECK(files::file_type_of("a.b/W.BF16", "").element == ElementType::bf16);
  CHECK(files::file_type_of("w.bf16", " Float32").element == ElementType::f32);
  CHECK(files::file_type_of("w.NPY", "").format == FileType::Format::npy);
  CHECK(files::file_type_of("w.npy", "i16").format == FileType::Format::raw);
  CHECK(files::file_type_of("-", "SafeTensors").format == FileType::Format::safetensors);
  for (const char* path : {"notes.txt", "a.f32/README", "w."})
    CHECK(files::file_type_of(path, "").element == ElementType::u8);
  CHECK_THROWS_WITH(files::file_type_of("w.f32", "f33"), mentions("'f33'") && mentions("npy"));
}

TEST_CASE("a .npy file gives its array's type", "[tools]") {
  const std::pair<const char*, const char*> types[] = {
      {"'<f2'", "f16"}, {"\"<f8\"", "f64"},   {"'<i2'", "i16"},        {"'<u4'", "u32"},
      {"'<c8'", "f32"}, {"'<M8[ns]'", "i64"}, {"'|b1'", "u8"},         {"'>f4'", "f32"},
      {"'<U4'", "u8"},  {"'<f16'", "u8"},     {"[('a', '<f4')]", "u8"}};
  for (const auto& [descriptor, type] : types) {
    CAPTURE(descriptor);
    CHECK(pieces_of(npy_file(descriptor, 64), npy) == Pieces{{256, "u8"}, {64, type}});
  }
  CHECK(pieces_of(npy_file("'<f4'", 67), npy) == Pieces{{256, "u8"}, {64, "f32"}, {3, "f32"}});
  CHECK(pieces_of(with_header<u32>({"\x93NUMPY\2\0", 8}, "{'descr':'<i8'}", 8), npy) ==
        Pieces{{256, "u8"}, {8, "i64"}});
}

TEST_CASE("a big-endian .npy packs as the little-endian one does", "[tools]") {
  const auto [name, descriptor] = GENERATE(table<const char*, const char*>(
      {{"half weights", "f2"}, {"gradients", "c8"}, {"sorted keys", "M8[s]"}}));
  const Kind& kind = kind_named(name);
  const auto with = [&](char order) {
    Bytes file = npy_file(concat('\'', order, descriptor, '\''), 0);
    const Bytes data = kind.make(40000, 1);
    for (size_t i = 0; i < data.size(); ++i)
      file.push_back(data[order == '>' ? i ^ (element_bytes(kind.type) - 1) : i]);
    return file;
  };
  const Bytes big = packed(with('>'), npy);
  CHECK(difference(unpacked(big), with('>')) == "");
  CHECK(big.size() == packed(with('<'), npy).size());
}

TEST_CASE("a .safetensors file gives each tensor's type", "[tools]") {
  const std::string header =
      concat('{', tensor("I64", 40, 56), R"(,"__metadata__":{"a":"b"},)", tensor("BF16", 0, 10),
             ',', tensor("BF16", 10, 30), ',', tensor("F4", 56, 60), '}');
  CHECK(pieces_of(with_header<u64>("", header, 60), safetensors) ==
        Pieces{{256, "u8"}, {30, "bf16"}, {10, "u8"}, {16, "i64"}, {4, "u8"}});
  CHECK(pieces_of(with_header<u64>("", header, 20), safetensors) ==
        Pieces{{256, "u8"}, {20, "bf16"}});
}

TEST_CASE("a file with a bad header is taken as bytes, and the cause is named", "[tools]") {
  const auto check = [](const Bytes& file, FileType type, const char* cause) {
    CHECK(pieces_of(file, type, cause) == Pieces{{file.size(), "u8"}});
  };
  check(Bytes(5), npy, "truncated");
  check(Bytes(500), npy, "magic number");
  check(with_header<u32>({"\x93NUMPY\4\0", 8}, "", 0), npy, "version, 4,");
  check(with_header<u16>({"\x93NUMPY\1\0", 8}, "{}", 0), npy, "no 'descr'");
  check(Bytes(500, 0xFF), safetensors, "its header claims");
  check(with_header<u64>("", "{\"a\":", 0), safetensors, "header is corrupt");
  check(with_header<u64>("", "[1]", 0), safetensors, "not a JSON object");
  check(with_header<u64>("", "{\"a\":1}", 0), safetensors, "no tensor");
  check(with_header<u64>("", "{\"a\":{}}", 0), safetensors, "data_offsets");
  check(with_header<u64>("", "{\"a\":{\"b\":" + std::string(200, '['), 0), safetensors,
        "too large");
  check(with_header<u64>("", '{' + tensor("F32", 8, 4) + '}', 8), safetensors, "out of order");
  check(with_header<u64>("", '{' + tensor("F32", 0, u64{1} << 62) + '}', 8), safetensors,
        "of range");
  for (const char* offsets : {"0,-4", "0,7.5", "0.5,8", "0,2.2e44", "-1e30,8",
                              "0,18446744073709551616", "0,true", "null,8", "0,\"8\""}) {
    CAPTURE(offsets);
    const std::string header = concat(R"({"a":{"dtype":"F32","data_offsets":[)", offsets, "]}}");
    check(with_header<u64>("", header, 8), safetensors, "offsets are not unsigned integers");
  }
  check(with_header<u64>("", '{' + tensor("F32", 0, 8) + ',' + tensor("F32", 4, 8) + '}', 8),
        safetensors, "overlap");
}

TEST_CASE("no change to a packed file goes unnoticed", "[tools]") {
  const Bytes data = kind_named("sorted keys").make(3000, 1);
  const Bytes good = packed(data, {.element = ElementType::i64}, 1000);
  REQUIRE(difference(unpacked(good), data) == "");
  for (size_t i = 0; i < good.size(); ++i) {
    CAPTURE(i);
    Bytes file = good;
    file[i] ^= static_cast<u8>(1U << i % 8);
    CHECK_THROWS_WITH(unpacked(file), mentions(i < 8    ? "no packed file"
                                               : i < 12 ? "format version"
                                                        : "is corrupt") ||
                                          mentions("truncated"));
    CHECK_THROWS_WITH(unpacked(Bytes(good.data(), good.data() + i)),
                      mentions(i == 0 ? "empty" : "truncated"));
  }
  Bytes longer = good;
  longer.push_back(0);
  CHECK_THROWS_WITH(unpacked(longer), mentions("other data follows"));
  Bytes without_first = good;
  without_first.erase(without_first.begin() + 16,
                      without_first.begin() + 32 + load<u32>(&good[20]));
  CHECK_THROWS_WITH(unpacked(without_first), mentions("missing"));
  Bytes greedy = good;
  store(&greedy[16], ~u64{0});
  CHECK_THROWS_WITH(unpacked(greedy), mentions("impossible sizes"));
}

TEST_CASE("any number of threads gives the same file, and the same start of a damaged one",
          "[tools]") {
  const Bytes data = kind_named("weights").make(200001, 1);
  const FileType type{.element = ElementType::bf16};
  const Bytes good = packed(data, type, 9000);
  const auto salvage = [](const Bytes& file, size_t threads) {
    MemorySource source(file);
    files::BlockQueue queue(MemorySpace::host, files::max_block_bytes, threads);
    MemorySink sink;
    try {
      files::PackedReader(source).unpack(queue, sink);
    } catch (const Error& error) {
      return concat(sink.bytes.size(), " bytes, and then: ", error.what());
    }
    return std::string("no error");
  };
  std::mt19937_64 random(1);
  for (const size_t threads : {2, 3, 8, 40}) {
    CAPTURE(threads);
    CHECK(difference(packed(data, type, 9000, threads), good) == "");
    CHECK(difference(unpacked(good, threads), data) == "");
    for (int turn = 0; turn < 5; ++turn) {
      Bytes bad(good.begin(), good.end() - 1 - static_cast<ptrdiff_t>(random() % 20000));
      bad[bad.size() - 1 - random() % 20000] ^= 1;
      CHECK_THAT(salvage(bad, 1), mentions("the block at byte"));
      CHECK(salvage(bad, threads) == salvage(bad, 1));
    }
  }
}

TEST_CASE("inspect samples all of a large file, and its model is bounded by ratio and rate",
          "[tools]") {
  Bytes file = kind_named("weights").make(17 * mib, 1);
  file.resize(34 * mib);
  MemorySource source(file);
  files::PieceReader pieces(source, {.element = ElementType::bf16}, files::inspected_piece_bytes);
  files::Inspector inspector({{"slow", 0.1, 4}, {"fast", 1000, 4}}, file.size());
  inspector.add(pieces, file.size());
  const files::Inspection inspection = inspector.result();
  const files::Tally& best = inspection.by_codec.front();
  CHECK(best.raw_bytes() <= 16 * mib);
  // Half at a ratio of 1.5, and half zeros at 15.
  CHECK(std::abs(best.ratio() - 2.72) < 0.08);
  CHECK(std::abs(best.speedup_on(inspection.links[0]) - best.ratio()) < 1e-9);
  CHECK(std::abs(best.speedup_on(inspection.links[1]) -
                 codec::nominal_rate(codec::Scheme::floats, 4) / 1000) < 1e-9);
  CHECK(std::abs(inspection.auto_by_link[1].speedup_on(inspection.links[1]) - 1) < 0.005);
}

}  // namespace venturi::test
