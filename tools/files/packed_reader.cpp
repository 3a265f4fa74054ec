#include "tools/files/packed_reader.hpp"

#include <algorithm>

#include "tools/files/runs.hpp"

namespace venturi::files {

PackedReader::PackedReader(Source& source) : source_(source) {
  constexpr FileHeader ours;
  FileHeader header;
  const size_t got = source_.read(bytes_of_record(header));
  if (got == 0) refuse("is empty, and so is no packed file");
  if (header.magic != ours.magic) refuse("is no packed file: it does not start with VNTRPACK");
  if (got < sizeof(header)) refuse("is truncated: it ends within its header");
  version_ = header.version;
  if (version_ == 0 || version_ > ours.version) {
    refuse("has format version ", version_, ", but this release reads only versions 1 to ",
           ours.version, version_ > 0 ? "; it needs a newer one" : "");
  }
  if (header.flags != 0) refuse("is corrupt: its header has unknown flags");
  read_block_header();
  holds_folder_ = next_.kind() == BlockHeader::entry_kind;
  in_file_ = !holds_folder_;
  // Otherwise one flipped bit would make a file a folder, and the message would blame the output.
  if (holds_folder_ && next_.raw_bytes() != sizeof(Entry::mode))
    refuse_block(offset_, "is an entry with a path, but the first must be the folder's own");
}

void PackedReader::unpack(BlockQueue& queue, Sink& sink, const StartEntry& start_entry,
                          Base* base) {
  const auto work = [&](BlockQueue::Worker& worker, BlockHeader header,
                        u64 offset) -> BlockQueue::Ending {
    const std::span<const u8> block = decode(worker, header, offset);
    return [&, header, offset, block, own_checksum = checksum_of(block)] {
      check_sequence(header, own_checksum, offset);
      if (header.kind() == BlockHeader::entry_kind) {
        start_entry(entry_in(block, offset));
      } else if (header.kind() == BlockHeader::base_file_kind) {
        add_base_file(block, offset, base);
      } else if (header.kind() == BlockHeader::anchors_kind) {
        set_anchors(block, offset, base);
      } else if (!block.empty()) {
        if (!in_file_) refuse_block(offset, "belongs to no file");
        sink.write(block);
      }
    };
  };
  try {
    while (true) {
      BlockQueue::Worker& worker = queue.next_worker();
      worker.input.resize(next_.frame_bytes);
      read(worker.input);
      find_base(worker, base);
      queue.start([&, header = next_, offset = offset_] { return work(worker, header, offset); });
      if (next_.kind() == BlockHeader::anchors_kind) queue.finish();  // The next block needs them.
      offset_ += sizeof(next_) + next_.frame_bytes;
      if (next_.raw_bytes() == 0) break;
      read_block_header();
    }
  } catch (...) {
    queue.finish();  // As with one thread, the first block's error comes first.
    throw;
  }
  queue.finish();
  u8 extra = 0;
  if (source_.read({&extra, 1}) != 0)
    refuse("is corrupt: other data follows its end at byte ", offset_);
}

void PackedReader::refuse_block(u64 offset, const std::string& why) const {
  refuse("is corrupt: the block at byte ", offset, ' ', why);
}

void PackedReader::read(std::span<u8> bytes) {
  if (source_.read(bytes) < bytes.size())
    refuse("is truncated: it ends within the block at byte ", offset_);
}

void PackedReader::read_block_header() {
  read(bytes_of_record(next_));
  if (next_.raw_bytes() > max_block_bytes ||
      next_.frame_bytes > codec::max_frame_bytes(next_.raw_bytes())) {
    refuse_block(offset_, "has impossible sizes");
  }
  const u32 kind = next_.kind();
  if (kind != 0 && (version_ == 1 || (kind > BlockHeader::anchors_kind && kind != sizeof(u64))))
    refuse_block(offset_, "is of an unknown kind");
}

void PackedReader::find_base(BlockQueue::Worker& worker, Base* base) {
  if (base == nullptr || next_.is_record()) worker.base.clear();
  if (base == nullptr) return;
  if (next_.kind() == BlockHeader::entry_kind) {
    base->anchors.clear();
    position_ = 0;
  }
  if (next_.is_record()) return;
  base->read(position_, next_.raw_bytes(), worker.base);
  position_ += next_.raw_bytes();
}

std::span<const u8> PackedReader::decode(BlockQueue::Worker& worker, BlockHeader header,
                                         u64 offset) const {
  if (checksum_of(header, checksum_of(worker.input)) != header.block_checksum)
    refuse_block(offset, "fails its checksum");
  if (header.raw_bytes() == 0) return {};
  try {
    reverse_elements({worker.base, header.kind()});
    const std::span<u8> block = worker.coder.decode(worker.input, header.raw_bytes(), worker.base);
    if (!header.is_record()) reverse_elements({block, header.kind()});
    return block;
  } catch (const codec::FrameError& error) {
    refuse("has a frame, in the block at byte ", offset,
           ", that cannot be decoded: ", codec::describe(error.fault()));
  }
}

void PackedReader::check_sequence(BlockHeader header, u32 own_checksum, u64 offset) {
  checksum_ = joined_checksum(checksum_, own_checksum, header.raw_bytes());
  if (checksum_ != header.raw_checksum) {
    refuse_block(
        offset,
        "fails the checksum of the unpacked bytes, so blocks are missing, out of order or wrong");
  }
}

Entry PackedReader::entry_in(std::span<const u8> block, u64 offset) {
  if (!holds_folder_) refuse_block(offset, "is an entry of no folder");
  if (block.size() < sizeof(Entry::mode)) refuse_block(offset, "is too short for an entry");
  Entry entry{load<u32>(block.data()), {block.begin() + sizeof(Entry::mode), block.end()}};
  entries_.add(entry, source_.name());
  const bool is_first = offset == sizeof(FileHeader);
  const u32 kind = entry.mode & ~u32{ACCESSPERMS};
  if (kind != S_IFDIR && (kind != S_IFREG || is_first))
    refuse_block(offset, "is an entry with an impossible mode");
  if (!is_first && !stays_inside(entry.path))
    refuse_block(offset, "names '" + printable(entry.path) + "', which is not inside its folder");
  in_file_ = !entry.is_folder();
  return entry;
}

void PackedReader::add_base_file(std::span<const u8> block, u64 offset, Base* base) {
  if (block.size() < sizeof(Fingerprint)) refuse_block(offset, "is too short for a base's file");
  const auto wanted = load<Fingerprint>(block.data());
  const std::string path(block.begin() + sizeof(Fingerprint), block.end());
  if (path.size() > EntryCount::most_path_bytes || !(path.empty() || stays_inside(path)) ||
      !base_paths_.insert(path).second) {
    refuse_block(offset, "has an impossible path for a base's file");
  }
  if (base == nullptr) {
    refuse("was packed against a base, ", path.empty() ? "a file of " : "a folder with ",
           path.empty() ? concat(wanted.bytes, " bytes") : printable(path),
           ", so it needs that as --base");
  }
  Source& file = base->file(path);
  const u64 bytes = file.size().value_or(0);
  if (bytes != wanted.bytes || base->fingerprint_of(path).digest != wanted.digest) {
    refuse("was packed against another base than ", file.name(), ", which has ",
           bytes == wanted.bytes ? "the right size but other contents"
                                 : concat(bytes, " bytes instead of ", wanted.bytes));
  }
  base->paths.push_back(path);
}

void PackedReader::set_anchors(std::span<const u8> block, u64 offset, Base* base) const {
  std::vector<Anchor> anchors;
  for (; block.size() >= sizeof(Anchor); block = block.subspan(sizeof(Anchor)))
    anchors.push_back(load<Anchor>(block.data()));
  const auto has_file = [&](const Anchor& anchor) { return anchor.base_file < base_paths_.size(); };
  if (base == nullptr || !block.empty() || !std::ranges::all_of(anchors, has_file) ||
      std::ranges::adjacent_find(anchors, std::greater_equal(), &Anchor::start) != anchors.end()) {
    refuse_block(offset, "has impossible anchors");
  }
  base->anchors = std::move(anchors);
}

}  // namespace venturi::files
