// Writes valid inputs for each fuzz target into a folder of its name, below the one given.
#include <filesystem>
#include <fstream>
#include <iostream>

#include "codec/catalog.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/harness/kinds.hpp"
#include "tests/tools/packing.hpp"

namespace venturi::fuzz {
namespace {

void write_seeds(const std::filesystem::path& root) {
  size_t number = 0;
  const auto save = [&](const char* target, const auto& bytes) {
    std::filesystem::create_directories(root / target);
    std::ofstream(root / target / concat("seed-", ++number))
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  };
  for (const test::Kind& kind : test::all_kinds()) {
    const Codec best = codec::parse_codec("a kind's codec", kind.codec);
    for (const size_t bytes : {400U, 2000U, codec::tile_bytes, codec::tile_bytes + 200}) {
      Bytes data = kind.make(bytes, bytes);
      for (const Codec codec : {best, codec::parse_codec("", "lz4")})
        save("frames", encode(data, kind.type, codec));
      data.insert(data.begin(), {static_cast<u8>(kind.type),
                                 static_cast<u8>(bytes == 2000 ? Codec::automatic : best)});
      save("round_trips", data);
    }
    save("files", test::packed(kind.make(1500, 1), {.element = kind.type}, kib, 1, best));
    save("files", kind.make(2500, 1));
    save("files", files::FieldCoder().encode(kind.make(field_block_bytes, 1), kind.type, 1, mib));
  }
  for (const ElementType type :
       {ElementType::e4m3, ElementType::bf16, ElementType::f32, ElementType::i64}) {
    for (u64 seed = 0; seed < 21; ++seed) {
      const Bytes base = usual_base(seed % 4 == 0 ? codec::tile_bytes + 200 : 1000);
      save("frames", encode_delta(test::another_version(base, type, seed), base, type));
    }
  }
  const Bytes earlier = usual_base(base_file_bytes);
  files::Base base = test::base_of(earlier);
  save("files", test::packed(test::another_version(earlier, ElementType::bf16, 0), {}, kib, 1,
                             Codec::automatic, &base));
  Bytes anchors(2 * sizeof(files::Anchor));
  store(&anchors[sizeof(files::Anchor)], files::Anchor{1000, 2500, 0});
  save("files", anchors);
  for (const Bytes& frame : test::version1_frames()) save("frames", frame);
  save("files", test::packed({{{S_IFDIR, ""}, {}}, {{S_IFDIR, "a"}, {}}, {{S_IFREG, "a/b"}, {1}}}));
  save("files", std::string_view("a/b/../c"));
  const std::string array = "{'descr': '<f4', 'fortran_order': False, 'shape': (4,), }\n";
  save("files", concat("\x93NUMPY\1", '\0', static_cast<char>(array.size()), '\0', array,
                       std::string(16, 'x')));
  const std::string tensors =
      R"({"__metadata__":{"k":"v"},"a":{"dtype":"BF16","shape":[4],"data_offsets":[0,8]},)"
      R"("b":{"dtype":"I64","shape":[1],"data_offsets":[8,16]}})";
  save("files", concat(static_cast<char>(tensors.size()), std::string(7, '\0'), tensors,
                       std::string(16, 'x')));
}

}  // namespace
}  // namespace venturi::fuzz

int main(int argc, char** argv) try {
  venturi::fuzz::write_seeds(argc > 1 ? argv[1] : ".");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
