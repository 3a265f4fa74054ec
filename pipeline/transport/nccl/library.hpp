// NCCL, found at run time. Linking it would make the system's copy displace a program's own.
#pragma once

#include <nccl.h>

#include <string_view>

#include "base/shared_library.hpp"

/// Calls nccl`name`, and throws if it fails.
#define VENTURI_NCCL(name, ...) \
  ::venturi::check_nccl(::venturi::nccl().nccl##name(__VA_ARGS__), "nccl" #name)

namespace venturi {

/// The first of: the copy that the process has loaded, VENTURI_NCCL_LIBRARY, that of the process's
/// Python packages, and the system's.
SharedLibrary open_nccl();

struct NcclLibrary {
  SharedLibrary library = open_nccl();
  VENTURI_IMPORT(ncclAllGather);
  VENTURI_IMPORT(ncclAllReduce);
  VENTURI_IMPORT(ncclBroadcast);
  VENTURI_IMPORT(ncclCommAbort);
  VENTURI_IMPORT(ncclCommCount);
  VENTURI_IMPORT(ncclCommCuDevice);
  VENTURI_IMPORT(ncclCommDestroy);
  VENTURI_IMPORT(ncclCommGetAsyncError);
  VENTURI_IMPORT(ncclCommInitRank);
  VENTURI_IMPORT(ncclCommUserRank);
  VENTURI_IMPORT(ncclGetErrorString);
  VENTURI_IMPORT(ncclGetLastError);
  VENTURI_IMPORT(ncclGetUniqueId);
  VENTURI_IMPORT(ncclGetVersion);
  VENTURI_IMPORT(ncclGroupEnd);
  VENTURI_IMPORT(ncclGroupStart);
  VENTURI_IMPORT(ncclRecv);
  VENTURI_IMPORT(ncclRedOpCreatePreMulSum);
  VENTURI_IMPORT(ncclRedOpDestroy);
  VENTURI_IMPORT(ncclReduce);
  VENTURI_IMPORT(ncclReduceScatter);
  VENTURI_IMPORT(ncclSend);
};

/// Throws if NCCL cannot be loaded.
const NcclLibrary& nccl();

/// A call on a non-blocking communicator that is still in progress counts as a success.
void check_nccl(ncclResult_t result, std::string_view action);

/// Runs `calls` in an NCCL group, which is closed even if they throw.
template <class Calls>
void in_nccl_group(const Calls& calls) {
  VENTURI_NCCL(GroupStart);
  try {
    calls();
  } catch (...) {
    nccl().ncclGroupEnd();
    throw;
  }
  VENTURI_NCCL(GroupEnd);
}

}  // namespace venturi
