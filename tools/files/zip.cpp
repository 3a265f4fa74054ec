// NumPy and PyTorch store arrays in zip files as they are. An entry that is deflated stays bytes.
#include <minizip/unzip.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "tools/files/layout.hpp"
#include "tools/files/torch_storages.hpp"

namespace venturi::files {
namespace {

struct StoredEntry {
  std::string name;
  u64 begin;
  u64 end;
};

/// The file as minizip reads it.
struct Stream {
  FileView& file;
  u64 position = 0;

  static Stream& at(void* stream) { return *static_cast<Stream*>(stream); }

  /// An error of the file's comes again when its bytes are read in order.
  static uLong read(void* /*state*/, void* stream, void* to, uLong bytes) noexcept try {
    const std::span<const u8> found = at(stream).file.up_to(at(stream).position, bytes);
    std::ranges::copy(found, static_cast<u8*>(to));
    at(stream).position += found.size();
    return found.size();
  } catch (...) {
    return 0;
  }

  static long seek(void* /*state*/, void* stream, ZPOS64_T offset, int origin) {
    Stream& own = at(stream);
    own.position = offset + (origin == ZLIB_FILEFUNC_SEEK_END   ? *own.file.size()
                             : origin == ZLIB_FILEFUNC_SEEK_CUR ? own.position
                                                                : 0);
    return 0;
  }
};

void check(bool is_right) {
  if (!is_right) throw Error(Status::invalid_argument, "its listing is missing or corrupt");
}

/// In the order of their places.
std::vector<StoredEntry> stored_entries(FileView& file) {
  Stream stream{file};
  zlib_filefunc64_def functions{
      .zopen64_file = [](void* state, const void*, int) { return state; },
      .zread_file = Stream::read,
      .ztell64_file = [](void*, void* own) -> ZPOS64_T { return Stream::at(own).position; },
      .zseek64_file = Stream::seek,
      .zclose_file = [](void*, void*) { return 0; },
      .zerror_file = [](void*, void*) { return 0; },
      .opaque = &stream};
  const std::unique_ptr<void, int (*)(unzFile)> zip(unzOpen2_64("", &functions), unzClose);
  unz_global_info64 listing{};
  check(zip && unzGetGlobalInfo64(zip.get(), &listing) == UNZ_OK);
  if (listing.number_entry > most_arrays) {
    throw Error(Status::invalid_argument, "it lists ", listing.number_entry,
                " entries, and the limit is ", most_arrays);
  }
  std::vector<StoredEntry> entries;
  for (u64 i = 0; i < listing.number_entry; ++i) {
    unz_file_info64 info{};
    std::array<char, 512> name{};
    check((i == 0 || unzGoToNextFile(zip.get()) == UNZ_OK) &&
          unzGetCurrentFileInfo64(zip.get(), &info, name.data(), name.size() - 1, nullptr, 0,
                                  nullptr, 0) == UNZ_OK);
    const bool is_encrypted = (info.flag & 1) != 0;
    if (info.compression_method != 0 || is_encrypted) continue;
    check(unzOpenCurrentFile(zip.get()) == UNZ_OK);
    const u64 begin = unzGetCurrentFileZStreamPos64(zip.get());
    unzCloseCurrentFile(zip.get());
    check(begin <= *file.size() && info.compressed_size <= *file.size() - begin);
    entries.push_back({name.data(), begin, begin + info.compressed_size});
  }
  std::ranges::sort(entries, {}, &StoredEntry::begin);
  const auto overlaps = [](const StoredEntry& one, const StoredEntry& next) {
    return next.begin < one.end;
  };
  check(std::ranges::adjacent_find(entries, overlaps) == entries.end());
  return entries;
}

}  // namespace

// PyTorch writes a pickle FOLDER/data.pkl, and each storage as FOLDER/data/KEY.
Layout zip_layout(FileView& file, NamedArrays& arrays) {
  if (!file.size())
    throw Error(Status::invalid_argument, "its listing is at its end, which a pipe gives last");
  const std::vector<StoredEntry> entries = stored_entries(file);
  const auto pickle = std::ranges::find_if(
      entries, [](const StoredEntry& entry) { return entry.name.ends_with("/data.pkl"); });
  const auto storages = torch_storage_types(
      pickle == entries.end()
          ? ""
          : as_text(file.up_to(pickle->begin,
                               std::min(pickle->end - pickle->begin, FileView::max_header_bytes))));
  Layout layout;
  for (const StoredEntry& entry : entries) {
    // PyTorch names the folder after the file.
    const size_t own_name = pickle == entries.end() ? 0 : entry.name.find('/') + 1;
    arrays.push_back({hash_of_name(std::string_view(entry.name).substr(own_name)), entry.begin});
    if (entry.end > entry.begin && file.has_text_at(entry.begin, npy_magic)) {
      const NpyRecord record = read_npy_record(file, entry.begin);
      add_array(layout, record.begin, entry.end, record.type, record.order);
      arrays.back().begin = record.begin;
      continue;
    }
    const size_t folder = entry.name.rfind("/data/");
    const auto storage = folder == std::string::npos
                             ? storages.end()
                             : storages.find(std::string_view(entry.name).substr(folder + 6));
    add_array(layout, entry.begin, entry.end,
              storage == storages.end() ? ElementType::u8 : storage->second);
  }
  return layout;
}

}  // namespace venturi::files
