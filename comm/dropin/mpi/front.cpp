// The library that is preloaded. It links no MPI, which would come into every process and displace
// the one that a program loads later. At the first call it looks at the program's MPI, and if that
// is the kind of our build, it loads the library that does the work.
#include <cstdint>
#include <filesystem>
#include <vector>

#include "base/log.hpp"
#include "base/portable.hpp"
#include "base/shared_library.hpp"

namespace venturi::dropin {
namespace {

/// Kinds of MPI differ in their handles, but each parameter fits a word, and none has more than
/// seven.
using Word = std::uintptr_t;
using Collective = int(Word, Word, Word, Word, Word, Word, Word);

std::string library_at(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 ? found.dli_fname : "";
}

/// An extension of Python's may have loaded its MPI where only it sees it.
void* find_in_mpi(const std::string& symbol, const void* caller) {
  if (void* found = dlsym(RTLD_DEFAULT, symbol.c_str())) return found;
  for (const std::string& name :
       {library_at(caller), std::string("libmpi.so.40"), std::string("libmpi.so.12")}) {
    void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (void* found = library != nullptr ? dlsym(library, symbol.c_str()) : nullptr) return found;
  }
  throw Error(Status::system_error, "the program's MPI cannot be found, or lacks ", symbol);
}

/// Null, with a warning, if the calls have to go to MPI.
const SharedLibrary* open_calls(const void* caller) {
  try {
    std::vector<char> version(64 * kib);
    int length = 0;
    reinterpret_cast<int (*)(char*, int*)>(find_in_mpi("PMPI_Get_library_version", caller))(
        version.data(), &length);
    if (std::string_view(version.data()).starts_with("Open MPI") != (VENTURI_WITH_OPEN_MPI != 0)) {
      throw Error(Status::invalid_usage,
                  "the program's is not the kind that Venturi was built with");
    }
    std::filesystem::path path = library_at(reinterpret_cast<const void*>(&open_calls));
    return new SharedLibrary(path.replace_filename("libventuri_mpi_calls.so").c_str());
  } catch (const Error& error) {
    log_line(LogLevel::warn, LogLevel::warn, concat("all calls are left to MPI: ", error.what()));
    return nullptr;
  }
}

Collective* choose(const std::string& name, const void* caller) noexcept {
  try {
    static const SharedLibrary* const calls = open_calls(caller);
    if (calls != nullptr) return calls->find<Collective>(("venturi_" + name).c_str());
    return reinterpret_cast<Collective*>(find_in_mpi('P' + name, caller));
  } catch (const std::exception& error) {
    log_line(LogLevel::warn, LogLevel::warn, error.what());
    return [](Word, Word, Word, Word, Word, Word, Word) { return 1; };
  }
}

}  // namespace

#define VENTURI_STAND_IN(name)                                                      \
  extern "C" int name(Word a, Word b, Word c, Word d, Word e, Word f, Word g) {     \
    static Collective* const function = choose(#name, __builtin_return_address(0)); \
    return function(a, b, c, d, e, f, g);                                           \
  }

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
VENTURI_STAND_IN(MPI_Allreduce)
VENTURI_STAND_IN(MPI_Reduce)
VENTURI_STAND_IN(MPI_Allgather)
VENTURI_STAND_IN(MPI_Alltoall)
VENTURI_STAND_IN(MPI_Bcast)
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin
