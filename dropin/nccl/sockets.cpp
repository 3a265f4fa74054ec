#include "dropin/nccl/sockets.hpp"

#include <link.h>
#include <sys/socket.h>

#include <atomic>
#include <climits>
#include <span>

#include "dropin/common.hpp"
#include "pipeline/transport/nccl/library.hpp"

namespace venturi::dropin {
namespace {

/// Where NCCL's code is. Asking the loader in accept() could wait for its lock.
std::atomic<uintptr_t> code_begin = 0;
std::atomic<uintptr_t> code_end = 0;

int note_code_around(dl_phdr_info* object, size_t /*size*/, void* function) {
  for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const uintptr_t begin = object->dlpi_addr + segment.p_vaddr;
    if (segment.p_type != PT_LOAD ||
        reinterpret_cast<uintptr_t>(function) - begin >= segment.p_memsz)
      continue;
    code_begin = begin;
    code_end = begin + segment.p_memsz;
    return 1;
  }
  return 0;
}

/// Linux grows the buffer to hold the low-water mark, up to tcp_rmem. Unlike SO_RCVBUF, that is not
/// bounded by rmem_max.
void widen(int socket) {
  for (const int mark : {INT_MAX, 1})
    setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof(mark));
}

}  // namespace

void watch_sockets_of_nccl() {
  if (code_end == 0 && !only_observes())
    dl_iterate_phdr(note_code_around, reinterpret_cast<void*>(nccl().ncclCommInitRank));
}

extern "C" int accept(int listener, sockaddr* address, socklen_t* length) {
  static auto* const stock = reinterpret_cast<decltype(::accept)*>(dlsym(RTLD_NEXT, "accept"));
  const int socket = stock(listener, address, length);
  const auto caller = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  if (socket >= 0 && caller < code_end && caller >= code_begin) widen(socket);
  return socket;
}

}  // namespace venturi::dropin
