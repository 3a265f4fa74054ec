#include "tools/files/base_on_disk.hpp"

#include "base/error.hpp"
#include "tools/files/input_file.hpp"
#include "tools/files/listing.hpp"

namespace venturi::files {

Base base_on_disk(const std::string& root, const OutputFile* output) {
  return Base([root, output](const std::string& inner) {
    const auto refuse = [](const std::string& path, const char* why) {
      throw Error(Status::invalid_argument, "the base ", printable(path), ' ', why);
    };
    if (root == "-") refuse(root, "cannot be the standard input");
    struct stat status{};
    if (stat(root.c_str(), &status) != 0) throw_errno("cannot open the base " + printable(root));
    if (S_ISDIR(status.st_mode) == inner.empty()) {
      refuse(root, inner.empty() ? "is a folder, but the one that was packed against was a file"
                                 : "is no folder, but the one that was packed against was");
    }
    const std::string path = inner.empty() ? root : (std::filesystem::path(root) / inner).string();
    if (stat(path.c_str(), &status) != 0) throw_errno("cannot open the base " + printable(path));
    if (!S_ISREG(status.st_mode))
      refuse(path, "is no regular file, and it has to be read more than once");
    if (output != nullptr && output->is_file(status.st_dev, status.st_ino))
      refuse(path, "is also the output, and nothing could be unpacked without it");
    return std::make_unique<InputFile>(path, "");
  });
}

std::vector<std::string> paths_in_base(const std::string& root) {
  if (!is_folder(root)) return {""};
  std::vector<std::string> paths;
  for (Listed& listed : list_folder(root)) {
    if (listed.bytes > 0) paths.push_back(std::move(listed.entry.path));
  }
  return paths;
}

}  // namespace venturi::files
