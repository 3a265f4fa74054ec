// The functions of NCCL's that we only pass on. A program that loads us by path looks each one up
// on our handle, so all must be here.
//
// Their parameters are integers, pointers and structs of those. On x86-64 and AArch64, passing on
// so many words and returning two therefore serves any of them, and any release of NCCL.
#include "dropin/nccl/pass_on.hpp"

using venturi::dropin::Returned;
using venturi::dropin::Word;

// Enough for six registers and a unique id on the stack.
#define VENTURI_WORDS(type)                                                                       \
  type a, type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l, \
      type m, type n, type o, type p, type q, type r, type s, type t, type u, type v

#define VENTURI_PASS_ON(name)                                                \
  extern "C" Returned name(VENTURI_WORDS(Word)) {                            \
    static std::atomic<void*> found = nullptr;                               \
    const venturi::dropin::Inside inside;                                    \
    const Word error = venturi::dropin::find_stock(#name, found);            \
    if (error != 0) return {error, 0};                                       \
    return reinterpret_cast<decltype(name)*>(found.load())(VENTURI_WORDS()); \
  }

#define VENTURI_PASS_ON_BOTH(name) VENTURI_PASS_ON(name) VENTURI_PASS_ON(p##name)

// NOLINTBEGIN(readability-identifier-naming): the names are NCCL's.

VENTURI_PASS_ON_BOTH(ncclCommCount)
VENTURI_PASS_ON_BOTH(ncclCommCuDevice)
VENTURI_PASS_ON_BOTH(ncclCommDeregister)
VENTURI_PASS_ON_BOTH(ncclCommRegister)
VENTURI_PASS_ON_BOTH(ncclCommUserRank)
VENTURI_PASS_ON_BOTH(ncclCommWindowDeregister)
VENTURI_PASS_ON_BOTH(ncclCommWindowRegister)
VENTURI_PASS_ON_BOTH(ncclGetUniqueId)
VENTURI_PASS_ON_BOTH(ncclGetVersion)
VENTURI_PASS_ON_BOTH(ncclMemAlloc)
VENTURI_PASS_ON_BOTH(ncclMemFree)
VENTURI_PASS_ON_BOTH(ncclResetDebugInit)

// The host side of the device API.
VENTURI_PASS_ON_BOTH(ncclDevCommCreate)
VENTURI_PASS_ON_BOTH(ncclDevCommDestroy)
VENTURI_PASS_ON_BOTH(ncclGinBarrierCreateRequirement)
VENTURI_PASS_ON_BOTH(ncclLLA2ACalcSlots)
VENTURI_PASS_ON_BOTH(ncclLLA2ACreateRequirement)
VENTURI_PASS_ON_BOTH(ncclLsaBarrierCreateRequirement)
VENTURI_PASS_ON_BOTH(ncclResetDebugInitInternal)
VENTURI_PASS_ON_BOTH(ncclTeamLsa)
VENTURI_PASS_ON_BOTH(ncclTeamRail)
VENTURI_PASS_ON_BOTH(ncclTeamRankToLsa)
VENTURI_PASS_ON_BOTH(ncclTeamRankToWorld)
VENTURI_PASS_ON_BOTH(ncclTeamWorld)

// Of releases 2.29 to 2.32.
VENTURI_PASS_ON_BOTH(ncclCommGetUniqueId)
VENTURI_PASS_ON_BOTH(ncclCommGrow)
VENTURI_PASS_ON_BOTH(ncclCommMemStats)
VENTURI_PASS_ON_BOTH(ncclCommQueryProperties)
VENTURI_PASS_ON_BOTH(ncclCommResume)
VENTURI_PASS_ON_BOTH(ncclCommSuspend)
VENTURI_PASS_ON_BOTH(ncclGetCftDeviceLeInfo)
VENTURI_PASS_ON_BOTH(ncclGetLsaDevicePointer)
VENTURI_PASS_ON_BOTH(ncclGetLsaMultimemDevicePointer)
VENTURI_PASS_ON_BOTH(ncclGetMultimemDeviceLeInfo)
VENTURI_PASS_ON_BOTH(ncclGetMultimemDevicePointer)
VENTURI_PASS_ON_BOTH(ncclGetPeerDeviceLeInfo)
VENTURI_PASS_ON_BOTH(ncclGetPeerDevicePointer)
VENTURI_PASS_ON_BOTH(ncclGinInboxA2ACreateRequirement)
VENTURI_PASS_ON_BOTH(ncclGinOutboxCreateRequirement)
VENTURI_PASS_ON_BOTH(ncclParamBind)
VENTURI_PASS_ON_BOTH(ncclParamDumpAll)
VENTURI_PASS_ON_BOTH(ncclParamGet)
VENTURI_PASS_ON_BOTH(ncclParamGetAllParameterKeys)
VENTURI_PASS_ON_BOTH(ncclParamGetI16)
VENTURI_PASS_ON_BOTH(ncclParamGetI32)
VENTURI_PASS_ON_BOTH(ncclParamGetI64)
VENTURI_PASS_ON_BOTH(ncclParamGetI8)
VENTURI_PASS_ON_BOTH(ncclParamGetParameter)
VENTURI_PASS_ON_BOTH(ncclParamGetStr)
VENTURI_PASS_ON_BOTH(ncclParamGetU16)
VENTURI_PASS_ON_BOTH(ncclParamGetU32)
VENTURI_PASS_ON_BOTH(ncclParamGetU64)
VENTURI_PASS_ON_BOTH(ncclParamGetU8)
VENTURI_PASS_ON_BOTH(ncclTeamCft)
VENTURI_PASS_ON_BOTH(ncclTeamCftMultimem)
VENTURI_PASS_ON_BOTH(ncclWinGetUserPtr)

// NOLINTEND(readability-identifier-naming)
