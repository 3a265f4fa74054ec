// Packing and unpacking in memory.
#pragma once

#include <utility>

#include "tests/tools/memory_streams.hpp"
#include "tools/files/packed_reader.hpp"
#include "tools/files/packed_writer.hpp"
#include "tools/files/pairing.hpp"

namespace venturi::test {

/// A base that is one file.
inline files::Base base_of(std::span<const u8> file) {
  return files::Base([file](const std::string&) { return std::make_unique<MemorySource>(file); });
}

inline std::vector<u8> packed(std::span<const u8> file, files::FileType type,
                              size_t block_bytes = files::max_block_bytes, size_t threads = 1,
                              Codec codec = Codec::automatic, files::Base* base = nullptr) {
  MemorySource source(file);
  files::PieceReader pieces(source, type, block_bytes);
  files::BlockQueue queue(MemorySpace::host, block_bytes, threads);
  MemorySink sink;
  if (base != nullptr) files::Pairing(*base, {""}).pair("", pieces.arrays());
  files::PackedWriter writer(codec, queue, sink, base);
  writer.add(pieces);
  writer.finish();
  return sink.bytes;
}

inline std::vector<u8> unpacked(std::span<const u8> file, size_t threads = 1,
                                files::Base* base = nullptr) {
  MemorySource source(file);
  files::BlockQueue queue(MemorySpace::host, files::max_block_bytes, threads);
  MemorySink sink;
  files::PackedReader(source).unpack(queue, sink, {}, base);
  return sink.bytes;
}

/// Entries, each with the bytes that follow it. Nothing checks that they make sense.
using Folder = std::vector<std::pair<files::Entry, std::vector<u8>>>;

inline std::vector<u8> packed(const Folder& folder, size_t threads = 1) {
  constexpr size_t block_bytes = 8 * kib;
  files::BlockQueue queue(MemorySpace::host, block_bytes, threads);
  MemorySink sink;
  files::PackedWriter writer(Codec::automatic, queue, sink);
  for (const auto& [entry, bytes] : folder) {
    writer.add(entry);
    MemorySource source(bytes);
    files::PieceReader pieces(source, {}, block_bytes);
    writer.add(pieces);
  }
  writer.finish();
  return sink.bytes;
}

/// A packed file that holds no folder gives an empty one.
inline Folder unpacked_folder(std::span<const u8> file, files::BlockQueue& queue,
                              files::Base* base = nullptr) {
  MemorySource source(file);
  MemorySink sink;
  Folder folder;
  const auto end_file = [&] {
    if (!folder.empty()) folder.back().second = std::exchange(sink.bytes, {});
  };
  files::PackedReader(source).unpack(
      queue, sink,
      [&](const files::Entry& entry) {
        end_file();
        folder.emplace_back(entry, std::vector<u8>());
      },
      base);
  end_file();
  return folder;
}

}  // namespace venturi::test
