// Hands open files to ranks of the same host that cannot see this process, as in another container.
#pragma once

#include <map>

#include "base/descriptor.hpp"
#include "base/portable.hpp"

namespace venturi {

/// What processes must share for that.
inline constexpr const char* shared_folder = "/dev/shm";

/// A socket there, which only this user can call, for as long as it lives.
class FileReceiver {
 public:
  FileReceiver();
  ~FileReceiver();
  FileReceiver(const FileReceiver&) = delete;
  FileReceiver& operator=(const FileReceiver&) = delete;

  [[nodiscard]] u64 name() const { return name_; }

  /// Those that have been sent, by their senders' ranks.
  std::map<int, Descriptor> take_all();

 private:
  u64 name_;
  Descriptor socket_;
};

/// It does not wait for the receiver.
void send_file(u64 receiver, int rank, int descriptor);

}  // namespace venturi
