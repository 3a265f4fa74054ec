#include "tools/files/piece_reader.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace venturi::files {
namespace {

using Format = FileType::Format;

struct Container {
  Format format;
  const char* name;
  u64 magic_offset;
  std::string_view magic;
  Layout (*layout)(FileView&, NamedArrays&);
};

// One byte is all that tells safetensors, so it comes last.
constexpr std::array<Container, 4> containers = {{
    {Format::npy, "a .npy", 0, npy_magic, npy_layout},
    {Format::zip, "a zip", 0, "PK\3\4", zip_layout},
    {Format::gguf, "a GGUF", 0, "GGUF", gguf_layout},
    {Format::safetensors, "a .safetensors", 8, "{", safetensors_layout},
}};

const Container* container_of(FileView& file, FileType type) {
  auto* found = std::ranges::find_if(containers, [&](const Container& one) {
    return type.yields_to_content && file.has_text_at(one.magic_offset, one.magic);
  });
  if (found == containers.end())
    found = std::ranges::find(containers, type.format, &Container::format);
  return found == containers.end() ? nullptr : found;
}

}  // namespace

PieceReader::PieceReader(Source& source, FileType type, size_t max_piece_bytes)
    : source_(source),
      max_piece_bytes_(max_piece_bytes),
      layout_{{Segment::endless, type.element, ByteOrder::unknown}} {
  FileView file(source, buffer_);
  if (const Container* const container = container_of(file, type)) {
    try {
      layout_ = container->layout(file, arrays_);
    } catch (const Error& error) {
      if (error.status() != Status::invalid_argument) throw;
      arrays_.clear();
      const bool is_chance = type.format == Format::raw &&
                             (type.element != ElementType::u8 || container->magic.size() == 1);
      if (!is_chance) {
        objection_ =
            concat(source.name(), " is taken as plain bytes, because it cannot be read as ",
                   container->name, " file: ", error.what());
      }
    }
  }
  layout_.push_back({Segment::endless, ElementType::u8});
}

void PieceReader::fill(size_t bytes) {
  // A short file needs no room for a whole piece. The extra shows whether it has grown.
  if (const std::optional<u64> size = source_.size(); size && position_ <= *size)
    bytes = std::min<u64>(bytes, *size - position_ + sizeof(u64));
  const size_t held = buffer_.size() - used_;
  if (held >= bytes) return;
  std::copy(buffer_.end() - static_cast<ptrdiff_t>(held), buffer_.end(), buffer_.begin());
  used_ = 0;
  buffer_.resize(bytes);
  buffer_.resize(held + source_.read(std::span(buffer_).subspan(held)));
}

size_t PieceReader::plan() {
  while (layout_[segment_].end <= position_) ++segment_;
  return std::min<u64>(layout_[segment_].end - position_, max_piece_bytes_);
}

Piece PieceReader::next() {
  size_t bytes = plan();
  const ElementType type = layout_[segment_].type;
  fill(bytes);
  bytes = std::min(bytes, buffer_.size() - used_);
  // A ragged end would cost its tile the type, so it is a piece of its own.
  if (bytes > element_bytes(type)) bytes -= bytes % element_bytes(type);
  const Piece piece{{buffer_.data() + used_, bytes},
                    type,
                    layout_[segment_].order,
                    layout_[segment_].group_bytes};
  used_ += bytes;
  position_ += bytes;
  return piece;
}

Piece PieceReader::next(std::vector<u8>& storage) {
  Piece piece = next();
  if (piece.bytes.size() < buffer_.size()) {
    storage.assign(piece.bytes.begin(), piece.bytes.end());
  } else {
    std::swap(storage, buffer_);
    used_ = buffer_.size();
  }
  piece.bytes = storage;
  return piece;
}

void PieceReader::skip(u64 bytes) {
  const u64 start = position_;
  while (position_ - start < bytes) position_ += plan();
  const u64 held = std::min<u64>(position_ - start, buffer_.size() - used_);
  used_ += held;
  if (position_ - start > held) source_.skip(position_ - start - held);
}

}  // namespace venturi::files
