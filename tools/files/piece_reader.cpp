#include "tools/files/piece_reader.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace venturi::files {

PieceReader::PieceReader(Source& source, FileType type, size_t max_piece_bytes)
    : source_(source), max_piece_bytes_(max_piece_bytes) {
  const ReadStart start = [this](u64 bytes) { return read_start(bytes); };
  try {
    switch (type.format) {
      case FileType::Format::raw: layout_ = {{Segment::endless, type.element}}; break;
      case FileType::Format::npy: layout_ = npy_layout(start); break;
      case FileType::Format::safetensors: layout_ = safetensors_layout(start); break;
    }
  } catch (const Error& error) {
    if (error.status() != Status::invalid_argument) throw;
    objection_ = concat(source.name(), " is taken as plain bytes, because it is no valid .",
                        type.format == FileType::Format::npy ? "npy" : "safetensors",
                        " file: ", error.what());
  }
  layout_.push_back({Segment::endless, ElementType::u8});
}

std::span<const u8> PieceReader::read_start(u64 bytes) {
  constexpr u64 max_header_bytes = 16 * mib;
  if (bytes > max_header_bytes) {
    throw Error(Status::invalid_argument, "its header claims ", bytes, " bytes, and the limit is ",
                max_header_bytes);
  }
  fill(bytes);
  if (buffer_.size() < bytes) throw Error(Status::invalid_argument, "its header is truncated");
  return {buffer_.data(), bytes};
}

void PieceReader::fill(size_t bytes) {
  const size_t held = buffer_.size() - used_;
  if (held >= bytes) return;
  std::copy(buffer_.end() - static_cast<ptrdiff_t>(held), buffer_.end(), buffer_.begin());
  used_ = 0;
  buffer_.resize(bytes);
  buffer_.resize(held + source_.read(std::span(buffer_).subspan(held)));
}

std::pair<ElementType, size_t> PieceReader::plan() {
  while (layout_[segment_].end <= position_) ++segment_;
  return {layout_[segment_].type,
          std::min<u64>(layout_[segment_].end - position_, max_piece_bytes_)};
}

Piece PieceReader::next() {
  auto [type, bytes] = plan();
  fill(bytes);
  bytes = std::min(bytes, buffer_.size() - used_);
  // A ragged end would cost its tile the type, so it is a piece of its own.
  if (bytes > element_bytes(type)) bytes -= bytes % element_bytes(type);
  const Piece piece{{buffer_.data() + used_, bytes}, type};
  used_ += bytes;
  position_ += bytes;
  return piece;
}

Piece PieceReader::next(std::vector<u8>& storage) {
  const Piece piece = next();
  if (piece.bytes.size() < buffer_.size()) {
    storage.assign(piece.bytes.begin(), piece.bytes.end());
  } else {
    std::swap(storage, buffer_);
    used_ = buffer_.size();
  }
  return {storage, piece.type};
}

void PieceReader::skip(size_t pieces) {
  const u64 start = position_;
  for (size_t i = 0; i < pieces; ++i) position_ += plan().second;
  const u64 held = std::min<u64>(position_ - start, buffer_.size() - used_);
  used_ += held;
  if (position_ - start > held) source_.skip(position_ - start - held);
}

}  // namespace venturi::files
