#include "dropin/mpi/bypass.hpp"

#include <algorithm>
#include <cerrno>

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
  // What the program defines it does not import, and it may look up its way on by name.
  Survey() {
    for (const char* name : {"MPI_Send", "MPI_Isend", "MPI_Recv", "MPI_Irecv", "MPI_Sendrecv",
                             "MPI_Wait", "MPI_Waitall", "MPI_Test", "MPI_Probe", "MPI_Barrier"}) {
      if (is_shadowed(name)) own_wrapper_ = name;
    }
  }

  const Survey& updated() {
    for (const Import& import : new_mpi_imports()) {
      const std::string file = file_of(import.library);
      if (is_part_of_mpi_or_of_us(file)) continue;
      has_sends = has_sends || import.name.find("MPI_Send") != std::string::npos ||
                  import.name.find("send") != std::string::npos;
      if (warning.empty() && passes_us_by(import)) {
        warning = concat(lead, file, " calls ", import.name, " past Venturi");
      }
    }
    if (warning.empty() && own_wrapper_ != nullptr)
      warning = concat(lead, "the program, or a profiler, stands in for ", own_wrapper_, " too");
    is_first_ = false;
    return *this;
  }

  std::string warning;
  bool has_sends = false;

 private:
  [[nodiscard]] bool passes_us_by(const Import& import) const {
    const bool is_inner = import.name.starts_with('P');
    const std::string name = import.name.substr(is_inner ? 1 : 0);
    const Unexported* const hidden = unexported(name);
    if (hidden == nullptr && !is_exported(name)) return false;
    // A profiler may look its way on up by name, and so import nothing.
    const void* const starter = served.load()->starter;
    void* const next = find_next(name, starter);
    if (next == nullptr) return false;
    if (is_inner || library_at(next) != library_at(find_next('P' + name, starter))) return true;
    if (hidden == nullptr) return is_shadowed(name);
    // A library that was loaded later may have made the call already.
    return !is_first_ || !import.redirect(reinterpret_cast<void*>(hidden->function));
  }

  static constexpr const char* lead = "point-to-point calls are left to MPI: ";

  const char* own_wrapper_ = nullptr;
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

bool imports_sends() { return survey().has_sends; }

}  // namespace venturi::dropin
