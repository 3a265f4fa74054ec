// Files that are packed against a base.
#include <filesystem>
#include <fstream>

#include "tests/harness/harness.hpp"
#include "tests/harness/kinds.hpp"
#include "tests/tools/packing.hpp"

namespace venturi::test {
namespace {

constexpr files::FileType by_content{.yields_to_content = true};

/// Also checks that it unpacks.
Bytes packed_against(const Bytes& file, const Bytes& earlier, files::FileType type = by_content,
                     size_t threads = 1) {
  files::Base writers = base_of(earlier);
  Bytes result = packed(file, type, 64 * kib, threads, Codec::automatic, &writers);
  files::Base readers = base_of(earlier);
  CHECK(difference(unpacked(result, threads, &readers), file) == "");
  return result;
}

Bytes safetensors_of(const std::vector<std::pair<std::string, Bytes>>& tensors) {
  std::string header;
  Bytes data;
  for (const auto& [name, bytes] : tensors) {
    header += concat(header.empty() ? '{' : ',', '"', name, R"(":{"dtype":"BF16","data_offsets":[)",
                     data.size(), ',', data.size() + bytes.size(), "]}");
    data.insert(data.end(), bytes.begin(), bytes.end());
  }
  header += '}';
  Bytes file(sizeof(u64));
  store<u64>(file.data(), header.size());
  file.insert(file.end(), header.begin(), header.end());
  file.insert(file.end(), data.begin(), data.end());
  return file;
}

}  // namespace

TEST_CASE("tensors pair by name when they are reordered, added, dropped or resized", "[tools]") {
  const auto weights = [](size_t bytes, u64 seed) {
    Bytes all = kind_named("weights").make(200000, seed);
    all.resize(bytes);
    return all;
  };
  const auto later = [&](size_t bytes, u64 seed) {
    return stepped(weights(bytes, seed), ElementType::bf16, 0.01, 2, seed);
  };
  const Bytes earlier = safetensors_of({{"dropped", weights(30002, 1)},
                                        {"grown", weights(150000, 2)},
                                        {"bias", weights(600, 3)},
                                        {"shrunk", weights(200000, 4)}});
  const Bytes file = safetensors_of({{"shrunk", later(170002, 4)},
                                     {"added", weights(5000, 5)},
                                     {"grown", later(154000, 2)},
                                     {"bias", later(600, 3)}});
  const Bytes result = packed_against(file, earlier);
  // What is new costs about 20 bits an element, in tiles that are mostly deltas.
  CHECK(result.size() < file.size() / 70 + 9000 * 20 / 16);
  CHECK(packed_against(file, earlier, by_content, 3) == result);
}

TEST_CASE("each kind of container is small against itself, and exact against any", "[tools]") {
  std::vector<Bytes> all;
  for (const auto& entry : std::filesystem::directory_iterator(TEST_CONTAINERS)) {
    std::ifstream stream(entry.path(), std::ios::binary);
    all.emplace_back(std::istreambuf_iterator<char>(stream), std::istreambuf_iterator<char>());
  }
  REQUIRE(all.size() > 3);
  all.emplace_back();
  for (const Bytes& file : all) {
    for (const Bytes& earlier : all) {
      const size_t bytes = packed_against(file, earlier).size();
      CHECK(bytes < (&file == &earlier ? 1500 : packed(file, by_content, 64 * kib).size() + 400));
    }
  }
}

TEST_CASE("big-endian elements at an odd place are deltas too", "[tools]") {
  const auto as_saved = [](Bytes data) {
    files::reverse_elements({data, 2});
    data.insert(data.begin(), 3, 'h');
    return data;
  };
  const Bytes earlier = kind_named("weights").make(300000, 1);
  const Bytes file = as_saved(stepped(earlier, ElementType::bf16, 0.5, 1, 2));
  CHECK(packed_against(file, as_saved(earlier), {.element = ElementType::bf16}).size() <
        file.size() / 7);
}

TEST_CASE("a base that is wrong anywhere is named before a byte is written", "[tools]") {
  Bytes earlier = kind_named("weights").make(300000, 1);
  const Bytes result = packed_against({earlier.begin(), earlier.begin() + 1000}, earlier);
  CHECK_THROWS_WITH(unpacked(result), mentions("a file of 300000 bytes"));
  earlier.back() ^= 1;
  files::Base base = base_of(earlier);
  MemorySource source(result);
  files::BlockQueue queue(MemorySpace::host, 64 * kib, 2);
  MemorySink sink;
  CHECK_THROWS_WITH(files::PackedReader(source).unpack(queue, sink, {}, &base),
                    mentions("another base"));
  CHECK(sink.bytes.empty());
}

TEST_CASE("a packed file cannot lead out of its base, or to a file that it has not named",
          "[tools]") {
  const Bytes earlier(100, 1);
  const auto unpack_with = [&](std::vector<std::string> paths, std::vector<files::Anchor> anchors) {
    files::Base base = base_of(earlier);
    base.paths = std::move(paths);
    base.anchors = std::move(anchors);
    MemorySource nothing({});
    files::PieceReader pieces(nothing, {}, kib);
    files::BlockQueue queue(MemorySpace::host, kib, 1);
    MemorySink sink;
    files::PackedWriter writer(Codec::automatic, queue, sink, &base);
    writer.add(pieces);
    writer.finish();
    files::Base readers = base_of(earlier);
    return unpacked(sink.bytes, 1, &readers);
  };
  CHECK(unpack_with({"a/b"}, {{0, ~u64{0}, 0}}).empty());
  CHECK_THROWS_WITH(unpack_with({"../a"}, {}), mentions("impossible path"));
  CHECK_THROWS_WITH(unpack_with({"/a"}, {}), mentions("impossible path"));
  CHECK_THROWS_WITH(unpack_with({"a", "a"}, {}), mentions("impossible path"));
  CHECK_THROWS_WITH(unpack_with({"a"}, {{0, 0, 1}}), mentions("impossible anchors"));
  CHECK_THROWS_WITH(unpack_with({"a"}, {{5, 0, 0}, {5, 9, 0}}), mentions("impossible anchors"));
}

}  // namespace venturi::test
