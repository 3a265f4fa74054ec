#include "tools/files/packed_writer.hpp"

namespace venturi::files {

PackedWriter::PackedWriter(Codec codec, BlockQueue& queue, Sink& sink, Base* base)
    : codec_(codec), queue_(queue), sink_(sink), base_(base) {
  FileHeader header;
  sink.write(bytes_of_record(header));
}

// Work may outlive the writer, after an error. Only its ending, which then never runs, uses it.
template <class Head>
void PackedWriter::add_record(u32 kind, std::span<const Head> head, std::string_view path) {
  BlockQueue::Worker& worker = queue_.next_worker();
  worker.input.resize(head.size_bytes());
  std::memcpy(worker.input.data(), head.data(), head.size_bytes());
  worker.input.insert(worker.input.end(), path.begin(), path.end());
  queue_.start([this, &worker, kind, work = codec::Work{.type = ElementType::u8, .codec = codec_}] {
    CodedBlock block = encode(worker.coder, work, {worker.input}, {});
    block.kind = kind;
    return [this, block] { write(block); };
  });
}

void PackedWriter::add(const Entry& entry) {
  add_record(BlockHeader::entry_kind, std::span(&entry.mode, 1), entry.path);
}

void PackedWriter::add_base() {
  for (; base_files_ < base_->paths.size(); ++base_files_) {
    const std::string& path = base_->paths[base_files_];
    const Fingerprint print = base_->fingerprint_of(path);
    add_record(BlockHeader::base_file_kind, std::span(&print, 1), path);
  }
  if (!base_->anchors.empty()) add_record<Anchor>(BlockHeader::anchors_kind, base_->anchors);
}

void PackedWriter::add(PieceReader& pieces) {
  if (base_ != nullptr) add_base();
  while (true) {
    BlockQueue::Worker& worker = queue_.next_worker();
    const u64 position = pieces.position();
    const Piece piece = pieces.next(worker.input);
    if (piece.bytes.empty()) return;
    if (base_ != nullptr) base_->read(position, piece.bytes.size(), worker.base);
    queue_.start([this, &worker, piece, work = codec::Work{.type = piece.type, .codec = codec_}] {
      return [this, blocks = encode_runs(worker.coder, work, piece, worker.base)] {
        for (const CodedBlock& block : blocks) write(block);
      };
    });
  }
}

void PackedWriter::finish() {
  queue_.finish();
  write({});
}

PackedWriter::CodedBlock PackedWriter::encode(FrameCoder& coder, const codec::Work& work,
                                              const Run& run, std::span<u8> base,
                                              size_t group_bytes) {
  CodedBlock block{static_cast<u32>(run.reversed_bytes), run.bytes.size(), checksum_of(run.bytes)};
  reverse_elements(run);
  reverse_elements({base, run.reversed_bytes});
  block.frame = coder.encode_for_file(run.bytes, work, base, group_bytes);
  block.frame_checksum = checksum_of(block.frame);
  return block;
}

// Runs are found from samples, so the piece as it is has to be beaten.
std::vector<PackedWriter::CodedBlock> PackedWriter::encode_runs(FrameCoder& coder,
                                                                const codec::Work& work,
                                                                const Piece& piece,
                                                                std::span<u8> base) {
  const std::vector<Run> runs = runs_in(piece);
  if (runs.size() == 1 && (runs[0].reversed_bytes == 0 || piece.order == ByteOrder::big))
    return {encode(coder, work, runs[0], base, piece.group_bytes)};
  const auto add = [&](std::vector<CodedBlock>& blocks, const Run& run) {
    const auto offset = static_cast<size_t>(run.bytes.data() - piece.bytes.data());
    CodedBlock& block = blocks.emplace_back(
        encode(coder, work, run, base.empty() ? base : base.subspan(offset, run.bytes.size())));
    block.copy.assign(block.frame.begin(), block.frame.end());
    return sizeof(BlockHeader) + block.frame.size();
  };
  std::vector<CodedBlock> whole;
  std::vector<CodedBlock> cut;
  const size_t whole_bytes = add(whole, {piece.bytes});
  size_t cut_bytes = 0;
  for (const Run& run : runs) cut_bytes += add(cut, run);
  return std::move(cut_bytes < whole_bytes ? cut : whole);
}

void PackedWriter::write(const CodedBlock& block) {
  checksum_ = joined_checksum(checksum_, block.raw_checksum, block.raw_bytes);
  BlockHeader header{block.kind << BlockHeader::kind_shift | static_cast<u32>(block.raw_bytes),
                     static_cast<u32>(block.frame.size()), checksum_, 0};
  header.block_checksum = checksum_of(header, block.frame_checksum);
  sink_.write(bytes_of_record(header));
  sink_.write(block.copy.empty() ? block.frame : block.copy);
}

}  // namespace venturi::files
