#include "tools/files/entry.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace venturi::files {

void EntryCount::add(const Entry& entry, const std::string& owner) {
  const auto check = [&](u64 amount, u64 limit, const char* unit) {
    if (amount > limit)
      throw Error(Status::invalid_argument, owner, " is past the limit of ", limit, ' ', unit);
  };
  check(entry.path.size(), most_path_bytes, "bytes in a path");
  check(++entries_, u64{1} << 20, "files and folders");
  check(path_bytes_ += entry.path.size(), 100 * mib, "bytes in all its paths");
}

bool stays_inside(std::string_view path) {
  const std::string closed = '/' + std::string(path) + '/';
  using namespace std::string_view_literals;
  return std::ranges::none_of(
      std::array{"//"sv, "/./"sv, "/../"sv, "\0"sv},
      [&](std::string_view part) { return closed.find(part) != std::string::npos; });
}

std::string printable(std::string path) {
  std::ranges::replace_if(path, [](u8 letter) { return letter < ' ' || letter == 0x7F; }, '?');
  return path;
}

}  // namespace venturi::files
