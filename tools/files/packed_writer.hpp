// Writes a packed file.
#pragma once

#include "tools/files/base.hpp"
#include "tools/files/block_queue.hpp"
#include "tools/files/entry.hpp"
#include "tools/files/packed_format.hpp"
#include "tools/files/runs.hpp"

namespace venturi::files {

/// It takes one file's pieces, or a folder's entries, each file's followed by its pieces.
class PackedWriter {
 public:
  /// Pieces are coded against a `base` by the anchors that it has when they are added.
  PackedWriter(Codec codec, BlockQueue& queue, Sink& sink, Base* base = nullptr);

  void add(const Entry& entry);
  void add(PieceReader& pieces);
  void finish();

 private:
  struct CodedBlock {
    u32 kind = 0;
    size_t raw_bytes = 0;
    u32 raw_checksum = 0;  ///< Of this block alone.
    u32 frame_checksum = 0;
    std::span<const u8> frame;
    std::vector<u8> copy;  ///< Of the frame, if its coder has gone on to another.
  };

  static CodedBlock encode(FrameCoder& coder, const codec::Work& work, const Run& run,
                           std::span<u8> base, size_t group_bytes = 1);
  static std::vector<CodedBlock> encode_runs(FrameCoder& coder, const codec::Work& work,
                                             const Piece& piece, std::span<u8> base);

  template <class Head>
  void add_record(u32 kind, std::span<const Head> head, std::string_view path = {});
  void add_base();
  void write(const CodedBlock& block);

  Codec codec_;
  BlockQueue& queue_;
  Sink& sink_;
  Base* base_;
  size_t base_files_ = 0;  ///< That have their record.
  u32 checksum_ = 0;
};

}  // namespace venturi::files
