#include "tests/harness/harness.hpp"
#include "tests/harness/kinds.hpp"
#include "tests/tools/packing.hpp"
#include "tools/files/inspect.hpp"
#include "tools/files/output_folder.hpp"

namespace venturi::test {
namespace {

namespace fs = std::filesystem;

const Folder::value_type top{{S_IFDIR | 0755, ""}, {}};

Folder::value_type file_entry(std::string path, const Bytes& bytes = {1, 2, 3}) {
  return {{S_IFREG | 0644, std::move(path)}, bytes};
}

Folder reopened(const Bytes& file, size_t threads = 1) {
  files::BlockQueue queue(MemorySpace::host, files::max_block_bytes, threads);
  return unpacked_folder(file, queue);
}

void unpack_into(const Folder& folder, const fs::path& target) {
  const Bytes file = packed(folder);
  MemorySource source(file);
  files::BlockQueue queue(MemorySpace::host, files::max_block_bytes, 1);
  files::OutputFolder output(target);
  files::PackedReader(source).unpack(queue, output,
                                     [&](const files::Entry& entry) { output.start(entry); });
  output.commit();
}

}  // namespace

TEST_CASE("a folder comes back with its names, modes and bytes, for any number of threads",
          "[tools]") {
  const Folder folder = {top,
                         file_entry("..a", kind_named("weights").make(30001, 1)),
                         file_entry("empty", {}),
                         {{S_IFDIR | 0700, "a b"}, {}},
                         file_entry("a b/\n\xFF\\..")};
  const Bytes good = packed(folder);
  for (const size_t threads : {1, 2, 9}) {
    CHECK(difference(packed(folder, threads), good) == "");
    CHECK(reopened(good, threads) == folder);
  }
}

TEST_CASE("no change to a packed folder goes unnoticed", "[tools]") {
  const Bytes good = packed({top, file_entry("a"), file_entry("b", {})});
  for (size_t i = 0; i < good.size(); ++i) {
    CAPTURE(i);
    Bytes file = good;
    file[i] ^= static_cast<u8>(1U << i % 8);
    CHECK_THROWS_AS(reopened(file), Error);
    CHECK_THROWS_AS(reopened(Bytes(good.data(), good.data() + i)), Error);
  }
}

TEST_CASE("an entry that is no file or folder inside the packed one is refused", "[tools]") {
  using namespace std::string_literals;
  for (const std::string& path : {""s, "."s, ".."s, "../a"s, "a/../../b"s, "a/.."s, "/a"s, "a/"s,
                                  "a//b"s, "./a"s, "..\0a"s, "\x1B[2J/.."s}) {
    CAPTURE(path);
    CHECK_THROWS_WITH(reopened(packed({top, file_entry(path)})),
                      mentions("not inside its folder") && !mentions("\x1B"));
  }
  for (const u32 mode : {S_IFLNK | 0777, S_IFCHR | 0666, S_IFREG | S_ISUID | 0755, 0644})
    CHECK_THROWS_WITH(reopened(packed({top, {{mode, "a"}, {}}})), mentions("impossible mode"));
  CHECK_THROWS_WITH(reopened(packed({file_entry("")})), mentions("impossible mode"));
  CHECK_THROWS_WITH(reopened(packed({file_entry("a")})), mentions("the folder's own"));
  CHECK_THROWS_WITH(reopened(packed({{top.first, {1}}})), mentions("belongs to no file"));
  CHECK_THROWS_WITH(reopened(packed({top, file_entry(std::string(4096, 'a'))})),
                    mentions("limit of 4095 bytes in a path"));
}

TEST_CASE("a listing has limits", "[tools]") {
  const auto fill = [](u64 entries, size_t path_bytes) {
    const files::Entry entry{S_IFREG, std::string(path_bytes, 'a')};
    files::EntryCount count;
    for (u64 i = 0; i < entries; ++i) count.add(entry, "it");
  };
  CHECK_NOTHROW(fill(mib, 100));
  CHECK_THROWS_WITH(fill(mib + 1, 1), mentions("limit of 1048576 files and folders"));
  CHECK_THROWS_WITH(fill(mib, 101), mentions("bytes in all its paths"));
}

TEST_CASE("unpacking follows no link, replaces nothing, and leaves nothing if it fails",
          "[tools]") {
  std::string root = fs::temp_directory_path() / "venturi-XXXXXX";
  REQUIRE(mkdtemp(root.data()) != nullptr);
  const fs::path used = fs::path(root) / "used";
  fs::create_directory(used);
  fs::create_directory_symlink(root, used / "link");
  fs::create_symlink(fs::path(root) / "absent", used / "dangling");
  const Folder::value_type link_as_folder{{S_IFDIR | 0755, "link"}, {}};
  for (const fs::path& target : {used, fs::path(root) / "new"}) {
    CHECK_THROWS_WITH(unpack_into({top, file_entry("a"), file_entry("link/b")}, target),
                      mentions("link/b") && mentions("No such file"));
    CHECK_THROWS_WITH(unpack_into({top, file_entry("a"), file_entry("a")}, target),
                      mentions("File exists"));
    CHECK_THROWS_WITH(unpack_into({top, file_entry("a"), file_entry("a/b")}, target),
                      mentions("Not a directory"));
  }
  CHECK_THROWS_WITH(unpack_into({top, file_entry("a"), link_as_folder, file_entry("link/b")}, used),
                    mentions("link exists"));
  CHECK_THROWS_WITH(unpack_into({top, file_entry("dangling")}, used), mentions("dangling exists"));
  CHECK_THROWS_WITH(unpack_into({top}, used / "dangling"), mentions("neither a folder"));
  CHECK(fs::remove_all(root) == 4);
}

TEST_CASE("inspect weighs a folder's files by their sizes", "[tools]") {
  const Bytes text = kind_named("letters").make(100 * kib, 1);
  const Bytes weights = kind_named("weights").make(30 * mib, 1);
  constexpr size_t texts = 100;
  files::Inspector inspector({}, texts * text.size() + weights.size());
  const auto add = [&](const Bytes& file, ElementType type) {
    if (inspector.passes_over(file.size())) return;
    MemorySource source(file);
    files::PieceReader pieces(source, {.element = type}, files::inspected_piece_bytes);
    inspector.add(pieces, file.size());
  };
  for (size_t i = 0; i < texts; ++i) add(text, ElementType::u8);
  add(weights, ElementType::bf16);
  const auto bytes = inspector.result().bytes_by_type;
  const u64 of_text = bytes[static_cast<size_t>(ElementType::u8)];
  const u64 of_weights = bytes[static_cast<size_t>(ElementType::bf16)];
  CHECK(of_text + of_weights <= 16 * mib);
  CHECK(of_weights * 10 / of_text == 30);
}

}  // namespace venturi::test
