#include "tests/differential/mpi_collectives_calls.hpp"

#include <dlfcn.h>

#include <cctype>
#include <string>

namespace venturi::test::collectives {
namespace {

using enum Function;

template <class Count, class Place>
struct Typed {
  void* start;
  Count count;
  MPI_Datatype type;
  std::vector<Count> count_array;
  std::vector<Place> place_array;
  std::vector<MPI_Datatype> type_array;

  Typed(const Side& side, bool has_places_in_bytes)
      : start(side.start),
        count(static_cast<Count>(side.count)),
        type(side.type),
        count_array(side.counts.begin(), side.counts.end()),
        place_array(side.places.begin(), side.places.end()),
        type_array(side.counts.size(), side.type) {
    if (!has_places_in_bytes || type == MPI_DATATYPE_NULL) return;
    MPI_Aint lowest = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &lowest, &extent);
    for (Place& place : place_array) place *= static_cast<Place>(extent);
  }

  [[nodiscard]] const Count* counts() const { return count_array.data(); }
  [[nodiscard]] const Place* places() const { return place_array.data(); }
  [[nodiscard]] const MPI_Datatype* types() const { return type_array.data(); }
};

/// `make` gets the arguments, which live until it returns.
template <class Count, class Place, class Make>
int with_arguments(Function function, const Arguments& arguments, const Make& make) {
  const Typed<Count, Place> in(arguments.in, function == alltoallw);
  const Typed<Count, Place> out(arguments.out, function == alltoallw);
  const auto& [any_in, any_out, op, root, comm] = arguments;
  switch (function) {
    case allreduce:
    case reduce_scatter_block: return make(in.start, out.start, out.count, out.type, op, comm);
    case reduce: return make(in.start, out.start, out.count, out.type, op, root, comm);
    case reduce_scatter: return make(in.start, out.start, out.counts(), out.type, op, comm);
    case bcast: return make(out.start, out.count, out.type, root, comm);
    case allgather:
    case alltoall: return make(in.start, in.count, in.type, out.start, out.count, out.type, comm);
    case allgatherv:
      return make(in.start, in.count, in.type, out.start, out.counts(), out.places(), out.type,
                  comm);
    case alltoallv:
      return make(in.start, in.counts(), in.places(), in.type, out.start, out.counts(),
                  out.places(), out.type, comm);
    case alltoallw:
      return make(in.start, in.counts(), in.places(), in.types(), out.start, out.counts(),
                  out.places(), out.types(), comm);
    case gatherv:
      return make(in.start, in.count, in.type, out.start, out.counts(), out.places(), out.type,
                  root, comm);
    case scatterv:
      return make(in.start, in.counts(), in.places(), in.type, out.start, out.count, out.type, root,
                  comm);
    default: return make(in.start, in.count, in.type, out.start, out.count, out.type, root, comm);
  }
}

void* find(const std::string& name) { return dlsym(RTLD_DEFAULT, ("MPI_" + name).c_str()); }

template <class... Parameters>
int invoke(void* function, Parameters... arguments) {
  return reinterpret_cast<int (*)(Parameters...)>(function)(arguments...);
}

}  // namespace

int call(Function function, Form form, const Arguments& arguments) {
  std::string name = name_of(function);
  if (void* const large = form == Form::large_counts ? find(name + "_c") : nullptr) {
    return with_arguments<MPI_Count, MPI_Aint>(function, arguments,
                                               [&](auto... all) { return invoke(large, all...); });
  }
  return with_arguments<int, int>(function, arguments, [&](auto... all) {
    if (form != Form::non_blocking) return invoke(find(name), all...);
    name[0] = static_cast<char>(std::tolower(name[0]));
    MPI_Request request = MPI_REQUEST_NULL;
    const int code = invoke(find('I' + name), all..., &request);
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it cannot see which function that was.
    return code != MPI_SUCCESS ? code : MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
}

}  // namespace venturi::test::collectives
