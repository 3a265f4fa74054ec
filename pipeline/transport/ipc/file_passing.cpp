#include "pipeline/transport/ipc/file_passing.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <random>

#include "base/error.hpp"

namespace venturi {
namespace {

constexpr const char* passing = "passing shared memory to a rank in another container";

struct SocketAddress : sockaddr_un {
  explicit SocketAddress(u64 name) : sockaddr_un{.sun_family = AF_UNIX} {
    concat(shared_folder, "/venturi-", std::hex, name).copy(sun_path, sizeof(sun_path) - 1);
  }

  [[nodiscard]] const sockaddr* any() const { return reinterpret_cast<const sockaddr*>(this); }
};

/// A rank, and with it a descriptor.
struct FileMessage {
  int rank = 0;
  iovec part{&rank, sizeof(rank)};
  alignas(cmsghdr) u8 control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
};

Descriptor open_local_socket() {
  Descriptor descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!descriptor) throw_errno(passing);
  return descriptor;
}

}  // namespace

FileReceiver::FileReceiver() : socket_(open_local_socket()) {
  std::random_device source;
  name_ = std::uniform_int_distribution<u64>(1)(source);
  // Its file gets the socket's permissions.
  if (fchmod(socket_.get(), S_IRUSR | S_IWUSR) != 0 ||
      bind(socket_.get(), SocketAddress(name_).any(), sizeof(sockaddr_un)) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0) {
    throw_errno(passing);
  }
}

FileReceiver::~FileReceiver() { unlink(SocketAddress(name_).sun_path); }

std::map<int, Descriptor> FileReceiver::take_all() {
  std::map<int, Descriptor> files;
  while (const Descriptor caller{
      accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}) {
    FileMessage message;
    if (recvmsg(caller.get(), &message.header, MSG_CMSG_CLOEXEC) < 0) throw_errno(passing);
    if (const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header))
      files[message.rank] = Descriptor(load<int>(CMSG_DATA(rights)));
  }
  if (errno != EAGAIN) throw_errno(passing);
  return files;
}

void send_file(u64 receiver, int rank, int descriptor) {
  FileMessage message{rank};
  store(message.control,
        cmsghdr{
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS});
  store(message.control + CMSG_LEN(0), descriptor);
  const Descriptor way = open_local_socket();
  if (connect(way.get(), SocketAddress(receiver).any(), sizeof(sockaddr_un)) != 0 ||
      sendmsg(way.get(), &message.header, MSG_NOSIGNAL) < 0) {
    throw_errno(passing);
  }
}

}  // namespace venturi
