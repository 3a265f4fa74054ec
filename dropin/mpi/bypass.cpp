#include "dropin/mpi/bypass.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "dropin/mpi/front_messages.hpp"
#include "dropin/mpi/imports.hpp"
#include "dropin/mpi/lookup.hpp"
#include "dropin/mpi/stand_in.hpp"

namespace venturi::dropin {
namespace {

const Unexported* unexported(std::string_view name) {
  const std::span<const Unexported> all = unexported_stand_ins();
  const auto found = std::ranges::find(all, name, &Unexported::name);
  return found != all.end() ? &*found : nullptr;
}

std::string file_of(const std::string& path) {
  return path.empty() ? program_invocation_short_name : path.substr(path.rfind('/') + 1);
}

/// These keep to communicators of their own, and wait only within a call that we see.
bool is_part_of_mpi_or_of_us(const std::string& file) {
  return std::ranges::any_of(std::array{"mca_", "libmca_", "libventuri_mpi_"},
                             [&](const char* start) { return file.starts_with(start); });
}

class Survey {
 public:
  const Survey& updated() {
    for (const Import& import : new_mpi_imports()) {
      if (!is_part_of_mpi_or_of_us(file_of(import.library))) note(import);
    }
    // What the program defines, it does not import.
    if (std::exchange(is_first_, false)) {
      for (const char* name : {"MPI_Send", "MPI_Isend", "MPI_Recv", "MPI_Irecv", "MPI_Sendrecv",
                               "MPI_Wait", "MPI_Waitall", "MPI_Test", "MPI_Probe", "MPI_Barrier"}) {
        if (is_shadowed(name)) wrapped_ = name;
      }
    }
    if (!wrapped_.empty()) warn("a profiler, or the program, stands in for ", wrapped_, " too");
    return *this;
  }

  std::string warning;
  bool has_sends = false;

 private:
  template <class... Parts>
  void warn(const Parts&... why) {
    if (warning.empty()) warning = concat("point-to-point calls are left to MPI: ", why...);
  }

  void note(const Import& import) {
    const bool is_inner = import.name.starts_with('P');
    const std::string name = import.name.substr(is_inner ? 1 : 0);
    has_sends = has_sends || name.starts_with("MPI_Send") || name.find("send") != std::string::npos;
    const Unexported* const hidden = unexported(name);
    if (hidden == nullptr && (!warning.empty() || own_export(name) == nullptr)) return;
    const void* const starter = served.load()->starter;
    void* const next = find_next(name, starter);
    if (next == nullptr) return;
    const auto redirect = [&] {
      return (import.is_lazy ? !is_preceded(name, next) : import.leads_to(next)) &&
             import.redirect(reinterpret_cast<void*>(hidden->function));
    };
    if (hidden != nullptr && hidden->only_counts) {
      if (!is_inner) redirect();
      return;
    }
    if (!warning.empty()) return;
    // A wrapper may look up its way on by name, and so import no PMPI_ function.
    if (library_at(next) != library_at(find_next('P' + name, starter)) ||
        (hidden == nullptr && is_shadowed(name))) {
      wrapped_ = name;
    }
    // A library that was loaded later may have made its call already.
    if (is_inner || (hidden != nullptr && !(is_first_ && redirect()))) {
      warn(file_of(import.library), " calls ", import.name, " past Venturi");
    }
  }

  std::string wrapped_;
  bool is_first_ = true;
};

const Survey& survey() {
  static auto* const of_process = new Survey;
  return of_process->updated();
}

}  // namespace

const char* find_bypass() {
  const std::string& warning = survey().warning;
  return warning.empty() ? nullptr : warning.c_str();
}

void redirect_to_unexported() { survey(); }

bool imports_sends() { return survey().has_sends; }

}  // namespace venturi::dropin
