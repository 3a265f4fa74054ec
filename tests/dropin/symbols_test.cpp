// The NCCL drop-in as a program that loads it by path sees it.
#include <dlfcn.h>

#include <fstream>
#include <regex>
#include <set>

#include "base/options.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

void* drop_in() {
  void* handle = dlopen(variable("TEST_DROP_IN").c_str(), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(handle != nullptr);
  return handle;
}

bool is_loaded(const char* name) { return dlopen(name, RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

}  // namespace

TEST_CASE("each function in nccl.h resolves through our handle, and none is another library's") {
  std::ifstream header(variable("TEST_HEADER"));
  const std::regex declaration(R"(^(?:ncclResult_t|const char\*|void)\s+(p?nccl\w+)\()");
  std::set<std::string> names;
  for (std::string line; std::getline(header, line);) {
    if (std::smatch match; std::regex_search(line, match, declaration)) names.insert(match[1]);
  }
  REQUIRE(names.contains("ncclAllReduce"));
  REQUIRE(names.contains("pncclGetErrorString"));
  for (const std::string& name : names) {
    CAPTURE(name);
    Dl_info found{};
    REQUIRE(dladdr(dlsym(drop_in(), name.c_str()), &found) != 0);
    CHECK(found.dli_fname == variable("TEST_DROP_IN"));
  }
  CHECK_FALSE(is_loaded("libmpi.so.40"));
}

TEST_CASE("so does each function that NCCL 2.32 has added, under both its names") {
  std::istringstream names(
      "AllGatherConfig AllReduceConfig AlltoAllConfig BroadcastConfig CommGetUniqueId CommGrow "
      "CommMemStats CommQueryProperties CommResume CommSuspend GatherConfig GetCftDeviceLeInfo "
      "GetLsaDevicePointer GetLsaMultimemDevicePointer GetMultimemDeviceLeInfo "
      "GetMultimemDevicePointer GetPeerDeviceLeInfo GetPeerDevicePointer "
      "GinInboxA2ACreateRequirement GinOutboxCreateRequirement ParamBind ParamDumpAll ParamGet "
      "ParamGetAllParameterKeys ParamGetI16 ParamGetI32 ParamGetI64 ParamGetI8 "
      "ParamGetParameter ParamGetStr ParamGetU16 ParamGetU32 ParamGetU64 ParamGetU8 PutSignal "
      "ReduceConfig ReduceScatterConfig ScatterConfig SetEncryption Signal TeamCft "
      "TeamCftMultimem WaitSignal WinGetUserPtr ");
  for (std::string name; names >> name;) {
    CAPTURE(name);
    CHECK(dlsym(drop_in(), ("nccl" + name).c_str()) != nullptr);
    CHECK(dlsym(drop_in(), ("pnccl" + name).c_str()) != nullptr);
  }
}

TEST_CASE("NCCL is loaded at the first call, and a variable can name it") {
  const auto get_version = reinterpret_cast<int (*)(int*)>(dlsym(drop_in(), "ncclGetVersion"));
  const auto last_error =
      reinterpret_cast<const char* (*)(void*)>(dlsym(drop_in(), "ncclGetLastError"));
  int version = 0;
  const auto error_with = [&](const std::string& library) -> std::string {
    const ScopedVariable named("VENTURI_NCCL_LIBRARY", library.c_str());
    return get_version(&version) == 0 ? "" : last_error(nullptr);
  };
  CHECK_THAT(error_with("/absent/libnccl.so.2"), mentions("cannot load /absent/libnccl.so.2"));
  CHECK_THAT(error_with("libm.so.6"), mentions("not NCCL 2.18 or later"));
  CHECK_THAT(error_with(variable("TEST_DROP_IN")), mentions("Venturi's own drop-in"));
  CHECK_FALSE(is_loaded("libnccl.so.2"));
  CHECK(error_with(variable("TEST_MOCK")) == "");
  CHECK(version == 21899);
  CHECK(reinterpret_cast<int (*)(void*)>(dlsym(drop_in(), "ncclMemFree"))(nullptr) != 0);
  CHECK_THAT(last_error(nullptr), mentions("too old: it lacks ncclMemFree"));
}

}  // namespace venturi::test
