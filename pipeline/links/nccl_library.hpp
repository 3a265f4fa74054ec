// NCCL, found at run time. Linking it would make the system's copy displace a program's own.
#pragma once

#include <nccl.h>

#include <string_view>

#define VENTURI_NCCL_FUNCTIONS(X) \
  X(AllGather)                    \
  X(AllReduce)                    \
  X(CommAbort)                    \
  X(CommCount)                    \
  X(CommCuDevice)                 \
  X(CommDestroy)                  \
  X(CommGetAsyncError)            \
  X(CommInitRank)                 \
  X(CommUserRank)                 \
  X(GetErrorString)               \
  X(GetLastError)                 \
  X(GetUniqueId)                  \
  X(GetVersion)                   \
  X(GroupEnd)                     \
  X(GroupStart)                   \
  X(Recv)                         \
  X(Send)

/// Calls nccl`name`, and throws if it fails.
#define VENTURI_NCCL(name, ...) \
  ::venturi::check_nccl(::venturi::nccl().name(__VA_ARGS__), "nccl" #name)

namespace venturi {

struct NcclLibrary {
#define VENTURI_NCCL_MEMBER(name) decltype(&nccl##name) name;
  VENTURI_NCCL_FUNCTIONS(VENTURI_NCCL_MEMBER)
#undef VENTURI_NCCL_MEMBER
};

/// The copy that the process has loaded, or else the system's. Throws if there is none.
const NcclLibrary& nccl();

/// A call on a non-blocking communicator that is still in progress counts as a success.
void check_nccl(ncclResult_t result, std::string_view action);

/// Runs `calls` in an NCCL group, which is closed even if they throw.
template <class Calls>
void in_nccl_group(Calls calls) {
  VENTURI_NCCL(GroupStart);
  try {
    calls();
  } catch (...) {
    nccl().GroupEnd();
    throw;
  }
  VENTURI_NCCL(GroupEnd);
}

}  // namespace venturi
