// Reads a packed file.
#pragma once

#include <set>

#include "base/error.hpp"
#include "tools/files/base.hpp"
#include "tools/files/block_queue.hpp"
#include "tools/files/entry.hpp"
#include "tools/files/packed_format.hpp"
#include "tools/files/streams.hpp"

namespace venturi::files {

/// Its errors name the source and what is wrong with it.
class PackedReader {
 public:
  using StartEntry = std::function<void(const Entry&)>;

  /// Reads enough to tell what it holds.
  explicit PackedReader(Source& source);

  [[nodiscard]] bool holds_folder() const { return holds_folder_; }

  /// Writes only blocks that have passed their checksums. Only a folder needs `start_entry`, which
  /// gets the folder itself, and then paths that stay inside it, each file's before its bytes.
  /// What was packed against a base needs that `base`.
  void unpack(BlockQueue& queue, Sink& sink, const StartEntry& start_entry = {},
              Base* base = nullptr);

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw Error(Status::invalid_argument, source_.name(), ' ', parts...);
  }
  [[noreturn]] void refuse_block(u64 offset, const std::string& why) const;

  void read(std::span<u8> bytes);
  void read_block_header();
  void find_base(BlockQueue::Worker& worker, Base* base);
  /// On any thread.
  std::span<const u8> decode(BlockQueue::Worker& worker, BlockHeader header, u64 offset) const;
  void check_sequence(BlockHeader header, u32 own_checksum, u64 offset);
  Entry entry_in(std::span<const u8> block, u64 offset);
  void add_base_file(std::span<const u8> block, u64 offset, Base* base);
  void set_anchors(std::span<const u8> block, u64 offset, Base* base) const;

  Source& source_;
  u32 version_ = 0;
  bool holds_folder_ = false;
  BlockHeader next_{};
  u64 offset_ = sizeof(FileHeader);  ///< Of `next_`.
  u64 position_ = 0;                 ///< Of its bytes, in their file.

  // Of the blocks that have ended.
  u32 checksum_ = 0;
  bool in_file_ = false;
  EntryCount entries_;
  std::set<std::string> base_paths_;
};

}  // namespace venturi::files
