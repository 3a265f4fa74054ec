// The library that is preloaded. It links no MPI, which would come into every process and displace
// the one that a program loads later. In MPI_Init it looks at the program's MPI, and loads the
// library that does the work for that kind. Calls to anything else, such as serial stubs, pass.
#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/log.hpp"
#include "base/portable.hpp"
#include "dropin/mpi/bypass.hpp"
#include "dropin/mpi/lookup.hpp"
#include "dropin/mpi/stand_in.hpp"

namespace venturi::dropin {
namespace {

constexpr std::array collectives = {
    "MPI_Allreduce", "MPI_Reduce",    "MPI_Reduce_scatter", "MPI_Reduce_scatter_block",
    "MPI_Bcast",     "MPI_Allgather", "MPI_Allgatherv",     "MPI_Alltoall",
    "MPI_Alltoallv", "MPI_Gather",    "MPI_Gatherv",        "MPI_Scatter",
    "MPI_Scatterv"};

void warn(const std::string& message) { log_line(LogLevel::warn, LogLevel::warn, message); }

/// Empty unless its handles are those of Open MPI or of MPICH.
std::string kind_of_mpi(const void* caller) {
  void* const get_version = find_next("PMPI_Get_library_version", caller);
  if (get_version == nullptr || library_at(get_version).find("libmpi_abi") != std::string::npos)
    return "";
  std::vector<char> text(64 * kib);
  int length = 0;
  reinterpret_cast<int (*)(char*, int*)>(get_version)(text.data(), &length);
  const std::string_view version = text.data();
  if (version.starts_with("Open MPI")) return "openmpi";
  for (const char* relative : {"MPICH", "MVAPICH", "Intel(R) MPI", "MPI VERSION"}) {
    if (version.starts_with(relative)) return "mpich";
  }
  return "";
}

SharedLibrary open_library(const std::string& kind) {
  try {
    return SharedLibrary::beside_this_one("libventuri_mpi_" + kind + ".so");
  } catch (const Error&) {
    // It may link no MPICH, and the program may have loaded its own where only it sees that.
    for (const std::string mpi : {"mpich", "mpi"}) {
      if (kind == "mpich" && SharedLibrary::is_loaded(("lib" + mpi + ".so.12").c_str()))
        return SharedLibrary::beside_this_one("libventuri_mpi_by_" + mpi + ".so");
    }
    throw;
  }
}

/// Null, with a warning, if the calls have to go to MPI.
std::unique_ptr<Served> open_calls(const void* caller) {
  try {
    const std::string kind = kind_of_mpi(caller);
    if (kind.empty())
      throw Error(Status::invalid_usage, "it is neither Open MPI nor of MPICH's family");
    return std::make_unique<Served>(Served{open_library(kind), caller});
  } catch (const Error& error) {
    warn(concat("all calls are left to MPI: ", error.what()));
    return nullptr;
  }
}

/// A profiler would miss the calls that we compress, and may have given handles other meanings.
bool is_profiled(const void* caller) {
  return std::ranges::any_of(collectives, [&](const std::string& name) {
    return is_shadowed(name) ||
           library_at(find_next(name, caller)) != library_at(find_next('P' + name, caller));
  });
}

int initialise(const char* name, const void* caller, Word a, Word b, Word c, Word d) {
  auto* const stock = reinterpret_cast<int (*)(Word, Word, Word, Word)>(find_next(name, caller));
  if (stock == nullptr) return report_absence(name);
  auto* const ask = reinterpret_cast<int (*)(int*)>(find_next("PMPI_Initialized", caller));
  const auto has_started = [&] {
    int started = 0;
    if (ask != nullptr) ask(&started);
    return started != 0;
  };
  // Loading can be slow, and after MPI_Init the ranks wait for each other only so long.
  std::unique_ptr<Served> mpi = ask != nullptr && !has_started() ? open_calls(caller) : nullptr;
  const int result = stock(a, b, c, d);
  // A profiler's MPI_Init may have come through here again, as MPI_Init_thread.
  if (mpi && result == 0 && has_started() && served == nullptr &&
      mpi->calls.find<bool(bool)>("venturi_MPI_start")(is_profiled(caller))) {
    served = mpi.release();
    redirect_to_unexported();
    static constexpr Front front{find_bypass, imports_sends};
    served.load()->calls.find<void(const Front&)>("venturi_MPI_start_messages")(front);
  }
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" int MPI_Init(Word argc, Word argv) {
  return initialise("MPI_Init", __builtin_return_address(0), argc, argv, 0, 0);
}

extern "C" int MPI_Init_thread(Word argc, Word argv, Word required, Word provided) {
  return initialise("MPI_Init_thread", __builtin_return_address(0), argc, argv, required, provided);
}

VENTURI_STAND_IN(MPI_Comm_free)
VENTURI_STAND_IN(MPI_Comm_disconnect)
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin
