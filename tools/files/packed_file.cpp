#include "tools/files/packed_file.hpp"

#include <zlib.h>

#include <algorithm>

namespace venturi::files {
namespace {

constexpr std::array<char, 8> file_magic = {'V', 'N', 'T', 'R', 'P', 'A', 'C', 'K'};
constexpr u32 file_version = 1;

struct FileHeader {
  std::array<char, 8> magic = file_magic;
  u32 version = file_version;
  u32 flags = 0;
};

/// The last one has no bytes and no frame.
struct BlockHeader {
  u32 raw_bytes;
  u32 frame_bytes;
  u32 raw_checksum;    ///< Of the original file, up to this block's end.
  u32 block_checksum;  ///< Of the three fields above, and the frame.
};

template <class T>
std::span<u8> bytes_of(T& record) {
  return {reinterpret_cast<u8*>(&record), sizeof(T)};
}

u32 extended(u32 checksum, std::span<const u8> bytes) {
  return bytes.empty() ? checksum : static_cast<u32>(crc32_z(checksum, bytes.data(), bytes.size()));
}

u32 checksum_of(BlockHeader header, std::span<const u8> frame) {
  return extended(extended(0, bytes_of(header).first(offsetof(BlockHeader, block_checksum))),
                  frame);
}

class Unpacker {
 public:
  explicit Unpacker(Source& source) : source_(source) {}

  void check_header() {
    FileHeader header;
    const size_t got = source_.read(bytes_of(header));
    if (got == 0) refuse("is empty, and so is no packed file");
    if (header.magic != file_magic) refuse("is no packed file: it does not start with VNTRPACK");
    if (got < sizeof(header)) refuse("is truncated: it ends within its header");
    if (header.version != file_version) {
      refuse("has format version ", header.version, ", but this release reads only version ",
             file_version, header.version > file_version ? "; it needs a newer one" : "");
    }
    if (header.flags != 0) refuse("is corrupt: its header has unknown flags");
  }

  /// Returns the next block's bytes, or none at the end.
  std::span<const u8> next(FrameCoder& coder) {
    BlockHeader header{};
    read(bytes_of(header));
    if (header.raw_bytes > max_block_bytes ||
        header.frame_bytes > codec::max_frame_bytes(header.raw_bytes)) {
      refuse_block("has impossible sizes");
    }
    frame_.resize(header.frame_bytes);
    read(frame_);
    if (checksum_of(header, frame_) != header.block_checksum) refuse_block("fails its checksum");
    const std::span<const u8> block =
        header.raw_bytes == 0 ? std::span<const u8>() : decode(coder, header.raw_bytes);
    checksum_ = extended(checksum_, block);
    if (checksum_ != header.raw_checksum) {
      refuse_block(
          "fails the checksum of the unpacked bytes, so blocks are missing, out of order or wrong");
    }
    offset_ += sizeof(header) + frame_.size();
    return block;
  }

  void check_end() {
    u8 extra = 0;
    if (source_.read({&extra, 1}) != 0)
      refuse("is corrupt: other data follows its end at byte ", offset_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw Error(Status::invalid_argument, source_.name(), ' ', parts...);
  }

  [[noreturn]] void refuse_block(const char* why) const {
    refuse("is corrupt: the block at byte ", offset_, ' ', why);
  }

  void read(std::span<u8> bytes) {
    if (source_.read(bytes) < bytes.size())
      refuse("is truncated: it ends within the block at byte ", offset_);
  }

  std::span<const u8> decode(FrameCoder& coder, size_t bytes) {
    try {
      return coder.decode(frame_, bytes);
    } catch (const codec::FrameError& error) {
      refuse("has a frame, in the block at byte ", offset_,
             ", that cannot be decoded: ", codec::describe(error.fault()));
    }
  }

  Source& source_;
  u64 offset_ = sizeof(FileHeader);
  u32 checksum_ = 0;
  std::vector<u8> frame_;
};

}  // namespace

void pack(PieceReader& pieces, Codec codec, FrameCoder& coder, Sink& sink) {
  FileHeader file_header;
  sink.write(bytes_of(file_header));
  for (u32 checksum = 0;;) {
    const Piece piece = pieces.next();
    std::span<const u8> frame;
    if (!piece.bytes.empty())
      frame = coder.encode(piece.bytes, {.type = piece.type, .codec = codec});
    checksum = extended(checksum, piece.bytes);
    BlockHeader header{static_cast<u32>(piece.bytes.size()), static_cast<u32>(frame.size()),
                       checksum, 0};
    header.block_checksum = checksum_of(header, frame);
    sink.write(bytes_of(header));
    sink.write(frame);
    if (piece.bytes.empty()) return;
  }
}

void unpack(Source& source, FrameCoder& coder, Sink& sink) {
  Unpacker unpacker(source);
  unpacker.check_header();
  for (auto block = unpacker.next(coder); !block.empty(); block = unpacker.next(coder))
    sink.write(block);
  unpacker.check_end();
}

}  // namespace venturi::files
