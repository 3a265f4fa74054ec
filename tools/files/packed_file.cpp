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

/// That of two runs of bytes, one after the other.
u32 joined(u32 first, u32 second, size_t second_bytes) {
  return static_cast<u32>(crc32_combine(first, second, static_cast<z_off_t>(second_bytes)));
}

u32 checksum_of(BlockHeader header, u32 frame_checksum) {
  return joined(extended(0, bytes_of(header).first(offsetof(BlockHeader, block_checksum))),
                frame_checksum, header.frame_bytes);
}

class Unpacker {
 public:
  Unpacker(Source& source, Sink& sink) : source_(source), sink_(sink) {}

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

  /// Returns whether more blocks follow.
  bool start_block(BlockQueue& queue) {
    BlockQueue::Worker& worker = queue.next_worker();
    BlockHeader header{};
    read(bytes_of(header));
    if (header.raw_bytes > max_block_bytes ||
        header.frame_bytes > codec::max_frame_bytes(header.raw_bytes)) {
      refuse_block(offset_, "has impossible sizes");
    }
    worker.input.resize(header.frame_bytes);
    read(worker.input);
    queue.start(
        [this, &worker, header, offset = offset_] { return decode(worker, header, offset); });
    offset_ += sizeof(header) + header.frame_bytes;
    return header.raw_bytes > 0;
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

  [[noreturn]] void refuse_block(u64 offset, const char* why) const {
    refuse("is corrupt: the block at byte ", offset, ' ', why);
  }

  void read(std::span<u8> bytes) {
    if (source_.read(bytes) < bytes.size())
      refuse("is truncated: it ends within the block at byte ", offset_);
  }

  /// On any thread.
  BlockQueue::Ending decode(BlockQueue::Worker& worker, BlockHeader header, u64 offset) {
    if (checksum_of(header, extended(0, worker.input)) != header.block_checksum)
      refuse_block(offset, "fails its checksum");
    std::span<const u8> block;
    try {
      if (header.raw_bytes > 0) block = worker.coder.decode(worker.input, header.raw_bytes);
    } catch (const codec::FrameError& error) {
      refuse("has a frame, in the block at byte ", offset,
             ", that cannot be decoded: ", codec::describe(error.fault()));
    }
    return [this, header, offset, block, own = extended(0, block)] {
      checksum_ = joined(checksum_, own, block.size());
      if (checksum_ != header.raw_checksum) {
        refuse_block(offset,
                     "fails the checksum of the unpacked bytes, so blocks are missing, out of "
                     "order or wrong");
      }
      if (!block.empty()) sink_.write(block);
    };
  }

  Source& source_;
  Sink& sink_;
  u64 offset_ = sizeof(FileHeader);
  u32 checksum_ = 0;
};

/// Calls `start_block` while it returns true. As with one thread, the first block's error comes
/// first.
void run_blocks(BlockQueue& queue, const std::function<bool()>& start_block) {
  try {
    while (start_block()) {
    }
  } catch (...) {
    queue.finish();
    throw;
  }
  queue.finish();
}

}  // namespace

void pack(PieceReader& pieces, Codec codec, BlockQueue& queue, Sink& sink) {
  FileHeader file_header;
  sink.write(bytes_of(file_header));
  u32 checksum = 0;
  const auto encode = [&](FrameCoder& coder, Piece piece) -> BlockQueue::Ending {
    std::span<const u8> frame;
    if (!piece.bytes.empty())
      frame = coder.encode(piece.bytes, {.type = piece.type, .codec = codec});
    return [&, frame, bytes = piece.bytes.size(), of_raw = extended(0, piece.bytes),
            of_frame = extended(0, frame)] {
      checksum = joined(checksum, of_raw, bytes);
      BlockHeader header{static_cast<u32>(bytes), static_cast<u32>(frame.size()), checksum, 0};
      header.block_checksum = checksum_of(header, of_frame);
      sink.write(bytes_of(header));
      sink.write(frame);
    };
  };
  run_blocks(queue, [&] {
    BlockQueue::Worker& worker = queue.next_worker();
    const Piece piece = pieces.next(worker.input);
    queue.start([&encode, &worker, piece] { return encode(worker.coder, piece); });
    return !piece.bytes.empty();
  });
}

void unpack(Source& source, BlockQueue& queue, Sink& sink) {
  Unpacker unpacker(source, sink);
  unpacker.check_header();
  run_blocks(queue, [&] { return unpacker.start_block(queue); });
  unpacker.check_end();
}

}  // namespace venturi::files
