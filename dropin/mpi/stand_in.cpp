#include "dropin/mpi/stand_in.hpp"

#include <map>
#include <mutex>

#include "base/log.hpp"
#include "dropin/mpi/imports.hpp"
#include "dropin/mpi/lookup.hpp"

namespace venturi::dropin {

int report_absence(const char* name) {
  log_line(LogLevel::warn, LogLevel::warn,
           concat("the program calls ", name, ", but has loaded no MPI that has it"));
  return 1;
}

// A program may poll a function all the time, and passing on twelve words takes a third as long as
// a short message. So the caller's library gets a function that has MPI's own parameters.
void Targets::shorten_way(const void* caller, const Target& target) const {
  const std::string symbol = concat("venturi_", handler_, "_bind");
  const void* const own = own_export(name_);
  if (own == nullptr || !target.mpi->calls.has(symbol.c_str())) return;
  Bind* const bind = *target.mpi->calls.find<Bind*>(symbol.c_str());
  for (const Import& import : mpi_imports_at(caller)) {
    if (import.name == name_ && import.leads_to(own)) import.redirect(bind(target.stock));
  }
}

[[gnu::noinline]] const Targets::Target& Targets::look_up(const void* caller, Word page) const {
  static std::mutex mutex;
  static auto* const known = new std::map<std::tuple<const Targets*, Word, const Served*>, Target>;
  const Served* const mpi = served;
  const std::tuple place(this, page, mpi);
  std::unique_lock lock(mutex);
  if (const auto found = known->find(place); found != known->end()) return found->second;
  lock.unlock();
  Target target{page, mpi, reinterpret_cast<Stock*>(find_next(name_, caller))};
  // Open MPI's Fortran bindings call the PMPI_ names, and another rank may make the call from C.
  const bool is_inner = *name_ == 'P';
  if (mpi != nullptr && target.stock != nullptr &&
      target.stock == reinterpret_cast<Stock*>(find_next(name_, mpi->starter)) &&
      (!is_inner || library_at(caller).find("libmpi_mpifh") != std::string::npos)) {
    target.ours = *mpi->calls.find<Ours*>(concat("venturi_", handler_).c_str());
    shorten_way(caller, target);
  }
  lock.lock();
  return known->emplace(place, target).first->second;
}

}  // namespace venturi::dropin
