// The calls that we stand in for only because messages may be pending in them.
#include "dropin/mpi/guarded.hpp"
#include "dropin/mpi/messages/api.hpp"
#include "dropin/mpi/messages/away.hpp"
#include "dropin/mpi/wrapper.hpp"

namespace venturi::dropin::messages {
namespace {

template <class Value>
Value from_word(Word word) {
  if constexpr (std::is_pointer_v<Value>) {
    return reinterpret_cast<Value>(word);
  } else {
    return static_cast<Value>(word);
  }
}

int block(Stock* stock, VENTURI_WORDS) {
  return guarded(MPI_COMM_WORLD, [&] {
    const Away away;
    return stock(VENTURI_ARGUMENTS);
  });
}

enum class Child : u8 {
  copy,  ///< It has its parent's ranks, and may not be usable yet.
  part,
  tagged_part,  ///< Its tag is the parameter before it.
};

/// For a function whose first parameter is a communicator, and whose parameter at `place` gets one.
template <size_t place, Child kind>
int derive(Stock* stock, VENTURI_WORDS) {
  Exchange* const exchange = Exchange::running;
  if (exchange == nullptr) return stock(VENTURI_ARGUMENTS);
  return guarded(MPI_COMM_WORLD, [&] {
    const Away away;
    const int code = stock(VENTURI_ARGUMENTS);
    const std::array words = {VENTURI_ARGUMENTS};
    MPI_Comm child = code == MPI_SUCCESS ? *from_word<MPI_Comm*>(words[place]) : MPI_COMM_NULL;
    const Exchange::Lock lock(*exchange);
    const std::shared_ptr<Context> parent = exchange->contexts().of(from_word<MPI_Comm>(a));
    if (parent && child != MPI_COMM_NULL) {
      exchange->contexts().add_child(
          *parent, child, kind == Child::copy ? parent->ranks : running_job()->ranks_of(child),
          kind == Child::tagged_part ? from_word<int>(words[place - 1]) : 0);
    }
    return code;
  });
}

/// MPI_Request_get_status_all and its relatives, whose handles are constant.
int get_statuses(Stock* stock, VENTURI_WORDS) {
  const int count = from_word<int>(a);
  if (Exchange::entered() == nullptr || count <= 0 || b == 0) return stock(VENTURI_ARGUMENTS);
  return guarded(MPI_COMM_WORLD, [&] {
    const auto* const given = from_word<const MPI_Request*>(b);
    std::vector<MPI_Request> handles(given, given + count);
    b = reinterpret_cast<Word>(handles.data());
    return Exchange::running->test(handles, [&] { return stock(VENTURI_ARGUMENTS); });
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" {

auto* venturi_MPI_blocking = block;
auto* venturi_MPI_Request_get_status_of_many = get_statuses;
auto* venturi_MPI_Comm_dup = derive<1, Child::copy>;
auto* venturi_MPI_Comm_dup_with_info = derive<2, Child::copy>;
auto* venturi_MPI_Comm_idup = derive<1, Child::copy>;
auto* venturi_MPI_Comm_create = derive<2, Child::part>;
auto* venturi_MPI_Comm_create_group = derive<3, Child::tagged_part>;
auto* venturi_MPI_Comm_split = derive<3, Child::part>;
auto* venturi_MPI_Comm_split_type = derive<4, Child::part>;
auto* venturi_MPI_Cart_create = derive<5, Child::part>;
auto* venturi_MPI_Cart_sub = derive<2, Child::part>;
auto* venturi_MPI_Graph_create = derive<5, Child::part>;
auto* venturi_MPI_Dist_graph_create = derive<8, Child::part>;
auto* venturi_MPI_Dist_graph_create_adjacent = derive<9, Child::part>;

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace venturi::dropin::messages
