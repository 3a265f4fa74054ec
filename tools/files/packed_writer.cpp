#include "tools/files/packed_writer.hpp"

namespace venturi::files {

PackedWriter::PackedWriter(Codec codec, BlockQueue& queue, Sink& sink)
    : codec_(codec), queue_(queue), sink_(sink) {
  FileHeader header;
  sink.write(bytes_of_record(header));
}

void PackedWriter::add(const Entry& entry) {
  BlockQueue::Worker& worker = queue_.next_worker();
  worker.input.resize(sizeof(entry.mode));
  store(worker.input.data(), entry.mode);
  worker.input.insert(worker.input.end(), entry.path.begin(), entry.path.end());
  start(worker, {worker.input, ElementType::u8}, true);
}

void PackedWriter::add(PieceReader& pieces) {
  while (true) {
    BlockQueue::Worker& worker = queue_.next_worker();
    const Piece piece = pieces.next(worker.input);
    if (piece.bytes.empty()) return;
    start(worker, piece, false);
  }
}

void PackedWriter::finish() {
  queue_.finish();
  write({});
}

// The work may outlive the writer, after an error. Only its ending, which then never runs, uses it.
void PackedWriter::start(BlockQueue::Worker& worker, const Piece& piece, bool is_entry) {
  const codec::Work work{.type = piece.type, .codec = codec_};
  queue_.start([this, &worker, work, piece, is_entry]() -> BlockQueue::Ending {
    std::vector<CodedBlock> blocks = is_entry
                                         ? std::vector{encode(worker.coder, work, {piece.bytes})}
                                         : encode_runs(worker.coder, work, piece);
    if (is_entry) blocks.front().kind = BlockHeader::entry_kind;
    return [this, blocks = std::move(blocks)] {
      for (const CodedBlock& block : blocks) write(block);
    };
  });
}

PackedWriter::CodedBlock PackedWriter::encode(FrameCoder& coder, const codec::Work& work,
                                              const Run& run) {
  CodedBlock block{static_cast<u32>(run.reversed_bytes), run.bytes.size(), checksum_of(run.bytes)};
  reverse_elements(run);
  block.frame = coder.encode(run.bytes, work);
  block.frame_checksum = checksum_of(block.frame);
  return block;
}

// Runs are found from samples, so the piece as it is has to be beaten.
std::vector<PackedWriter::CodedBlock> PackedWriter::encode_runs(FrameCoder& coder,
                                                                const codec::Work& work,
                                                                const Piece& piece) {
  const std::vector<Run> runs = runs_in(piece);
  if (runs.size() == 1 && (runs[0].reversed_bytes == 0 || piece.order == ByteOrder::big))
    return {encode(coder, work, runs[0])};
  const auto add = [&](std::vector<CodedBlock>& blocks, const Run& run) {
    CodedBlock& block = blocks.emplace_back(encode(coder, work, run));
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
