// Cuts a file into pieces that each have one element type.
#pragma once

#include <vector>

#include "tools/files/file_type.hpp"
#include "tools/files/layout.hpp"
#include "tools/files/streams.hpp"

namespace venturi::files {

struct Piece {
  std::span<u8> bytes;  ///< Empty at the file's end.
  ElementType type;
  ByteOrder order = ByteOrder::little;
  u16 group_bytes = 1;  ///< See Segment.
};

class PieceReader {
 public:
  /// Reads the headers, if the type has any. A file whose header is no good is taken as bytes.
  PieceReader(Source& source, FileType type, size_t max_piece_bytes);

  /// What was wrong with the header, or nothing.
  [[nodiscard]] const std::string& objection() const { return objection_; }

  /// It starts with the header, if there is one, and ends with endless bytes.
  [[nodiscard]] const Layout& layout() const { return layout_; }

  [[nodiscard]] const NamedArrays& arrays() const { return arrays_; }

  /// Of the next piece.
  [[nodiscard]] u64 position() const { return position_; }

  /// The piece stays valid until the next call.
  Piece next();

  /// The same, but the piece is in `storage`.
  Piece next(std::vector<u8>& storage);

  /// Passes over the fewest pieces that have so many bytes. The source must know its size.
  void skip(u64 bytes);

 private:
  void fill(size_t bytes);
  /// Goes to the next piece's segment, and returns its size if the file goes on so far.
  size_t plan();

  Source& source_;
  size_t max_piece_bytes_;
  Layout layout_;
  NamedArrays arrays_;
  std::string objection_;
  size_t segment_ = 0;
  u64 position_ = 0;  ///< Of the next piece.
  std::vector<u8> buffer_;
  size_t used_ = 0;  ///< The buffer's bytes that lie before `position_`.
};

}  // namespace venturi::files
