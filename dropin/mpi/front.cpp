// The library that is preloaded. It links no MPI, which would come into every process and displace
// the one that a program loads later. In MPI_Init it looks at the program's MPI, and loads the
// library that does the work for that kind. Calls to anything else, such as serial stubs, pass.
#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/log.hpp"
#include "base/portable.hpp"
#include "base/shared_library.hpp"
#include "dropin/mpi/lookup.hpp"

namespace venturi::dropin {
namespace {

/// Kinds of MPI differ in their handles, but each parameter fits a word, and none has more than
/// seven.
using Word = std::uintptr_t;
using Stock = int(Word, Word, Word, Word, Word, Word, Word);
using Ours = int(Stock*, Word, Word, Word, Word, Word, Word, Word);

constexpr std::array collectives = {"MPI_Allreduce", "MPI_Reduce", "MPI_Allgather", "MPI_Alltoall",
                                    "MPI_Bcast"};

void warn(const std::string& message) { log_line(LogLevel::warn, LogLevel::warn, message); }

/// The MPI that we serve.
struct Served {
  SharedLibrary calls;
  const void* starter;  ///< Where MPI_Init was called.
};

std::atomic<const Served*> served = nullptr;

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

/// Null, with a warning, if the calls have to go to MPI.
std::unique_ptr<Served> open_calls(const void* caller) {
  try {
    const std::string kind = kind_of_mpi(caller);
    if (kind.empty())
      throw Error(Status::invalid_usage, "it is neither Open MPI nor of MPICH's family");
    return std::make_unique<Served>(
        Served{SharedLibrary::beside_this_one("libventuri_mpi_" + kind + ".so"), caller});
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

int report_absence(const char* name) {
  warn(concat("the program calls ", name, ", but has loaded no MPI that has it"));
  return 1;
}

int initialise(const char* name, const void* caller, Word a, Word b, Word c, Word d) {
  auto* const stock = reinterpret_cast<Stock*>(find_next(name, caller));
  if (stock == nullptr) return report_absence(name);
  auto* const ask = reinterpret_cast<int (*)(int*)>(find_next("PMPI_Initialized", caller));
  const auto has_started = [&] {
    int started = 0;
    if (ask != nullptr) ask(&started);
    return started != 0;
  };
  // Loading can be slow, and after MPI_Init the ranks wait for each other only so long.
  std::unique_ptr<Served> mpi = ask != nullptr && !has_started() ? open_calls(caller) : nullptr;
  const int result = stock(a, b, c, d, 0, 0, 0);
  // A profiler's MPI_Init may have come through here again, as MPI_Init_thread.
  if (mpi && result == 0 && has_started() && served == nullptr &&
      mpi->calls.find<bool(bool)>("venturi_MPI_start")(is_profiled(caller))) {
    served = mpi.release();
  }
  return result;
}

/// Where each place in the program that calls one function is sent.
class Targets {
 public:
  struct Target {
    Stock* stock;  ///< Null if there is none.
    Ours* ours = nullptr;

    int operator()(Word a, Word b, Word c, Word d, Word e, Word f, Word g) const {
      return ours != nullptr ? ours(stock, a, b, c, d, e, f, g) : stock(a, b, c, d, e, f, g);
    }
  };

  explicit Targets(std::string name) : name_(std::move(name)) {}

  const Target& of(const void* caller) {
    const Place place(caller, served);
    const Entry* entry = latest_.load(std::memory_order_acquire);
    if (entry == nullptr || entry->first != place) latest_ = entry = &entry_of(place);
    return entry->second;
  }

 private:
  using Place = std::pair<const void*, const Served*>;
  using Entry = std::pair<const Place, Target>;

  const Entry& entry_of(const Place& place) {
    std::unique_lock lock(mutex_);
    if (const auto known = by_place_.find(place); known != by_place_.end()) return *known;
    lock.unlock();
    const Target target = choose(place.first, place.second);
    lock.lock();
    return *by_place_.emplace(place, target).first;
  }

  [[nodiscard]] Target choose(const void* caller, const Served* mpi) const {
    Target target{.stock = reinterpret_cast<Stock*>(find_next(name_, caller))};
    if (mpi == nullptr || target.stock == nullptr ||
        target.stock != reinterpret_cast<Stock*>(find_next(name_, mpi->starter))) {
      return target;
    }
    // Open MPI's Fortran bindings call the PMPI_ names, and another rank may make the call from C.
    const bool is_inner = name_.starts_with('P');
    if (is_inner && library_at(caller).find("libmpi_mpifh") == std::string::npos) return target;
    target.ours = *mpi->calls.find<Ours*>(("venturi_" + name_.substr(is_inner ? 1 : 0)).c_str());
    return target;
  }

  std::string name_;
  std::mutex mutex_;
  std::map<Place, Target> by_place_;
  std::atomic<const Entry*> latest_ = nullptr;
};

}  // namespace

#define VENTURI_STAND_IN_OR(name, otherwise)                                    \
  extern "C" int name(Word a, Word b, Word c, Word d, Word e, Word f, Word g) { \
    static auto* const targets = new Targets(#name);                            \
    const Targets::Target& target = targets->of(__builtin_return_address(0));   \
    return target.stock != nullptr ? target(a, b, c, d, e, f, g) : (otherwise); \
  }

#define VENTURI_STAND_IN(name) VENTURI_STAND_IN_OR(name, report_absence(#name))

// A program that looks whether its MPI has large counts finds ours. `counts` are the parameters
// that must then fit an int.
#define VENTURI_STAND_IN_FOR_COLLECTIVE(name, counts) \
  VENTURI_STAND_IN(name)                              \
  VENTURI_STAND_IN(P##name)                           \
  VENTURI_STAND_IN_OR(                                \
      name##_c, (counts) <= INT_MAX ? name(a, b, c, d, e, f, g) : report_absence(#name "_c"))

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" int MPI_Init(Word argc, Word argv) {
  return initialise("MPI_Init", __builtin_return_address(0), argc, argv, 0, 0);
}

extern "C" int MPI_Init_thread(Word argc, Word argv, Word required, Word provided) {
  return initialise("MPI_Init_thread", __builtin_return_address(0), argc, argv, required, provided);
}

VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Allreduce, c)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Reduce, c)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Allgather, b | e)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Alltoall, b | e)
VENTURI_STAND_IN_FOR_COLLECTIVE(MPI_Bcast, b)
VENTURI_STAND_IN(MPI_Comm_free)
VENTURI_STAND_IN(MPI_Comm_disconnect)
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin
