#include "dropin/mpi/narrowing.hpp"

#include <cstring>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

namespace venturi::dropin {
namespace {

// These are Open MPI's and MPICH's. Neither's value means anything else to the other.
bool is_in_place(Word buffer) { return buffer == 1 || buffer == ~Word{0}; }
bool is_root_between_groups(int root) { return root == -4 || root == -3; }

/// The caller's place in a communicator. Serial stubs, which lack PMPI_, have one rank.
struct Standing {
  int error = 0;
  int between_groups = 0;
  int rank = 0;
  int ranks = 1;
  int peers = 1;

  Standing(const void* caller, Word comm) {
    static constinit Targets test_inter("PMPI_Comm_test_inter", "");
    static constinit Targets own_rank("PMPI_Comm_rank", "");
    static constinit Targets size("PMPI_Comm_size", "");
    static constinit Targets remote_size("PMPI_Comm_remote_size", "");
    const auto ask = [&](Targets& function, int& answer) {
      Stock* const stock = function.of(caller).stock;
      if (stock != nullptr && error == 0)
        error = std::apply(stock, Words{comm, reinterpret_cast<Word>(&answer)});
    };
    ask(test_inter, between_groups);
    ask(own_rank, rank);
    ask(size, ranks);
    peers = ranks;
    if (between_groups != 0) ask(remote_size, peers);
  }

  [[nodiscard]] bool is_among(CountPlace::Readers readers, int root) const {
    if (readers == CountPlace::all) return true;
    if (readers == CountPlace::leaves) return root >= 0;
    return between_groups != 0 ? is_root_between_groups(root) : root == rank;
  }
};

bool fits(Word number) { return std::in_range<int>(static_cast<std::int64_t>(number)); }

/// Points `array` to a new one of the `copies`, and returns whether all its numbers fitted. A null
/// one is for MPI to refuse.
bool narrow(Word& array, int length, std::vector<std::vector<int>>& copies) {
  if (array == 0) return true;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): every parameter arrives as a word.
  const auto* const numbers = reinterpret_cast<const Word*>(array);
  std::vector<int>& ints = copies.emplace_back(static_cast<size_t>(length));
  for (size_t index = 0; index < ints.size(); ++index) {
    Word number = 0;
    std::memcpy(&number, &numbers[index], sizeof(number));
    if (!fits(number)) return false;
    ints[index] = static_cast<int>(number);
  }
  array = reinterpret_cast<Word>(ints.data());
  return true;
}

}  // namespace

int call_with_ints(const char* name, Targets& for_ints, const void* caller,
                   const CollectiveParameters& parameters, Words arguments) {
  const Targets::Target& target = for_ints.of(caller);
  if (target.stock == nullptr) return report_absence(name);
  std::optional<Standing> standing;
  std::vector<std::vector<int>> copies;
  for (const auto& [buffer, count, form, readers] : parameters.counts) {
    if (form == CountPlace::none || is_in_place(arguments[buffer])) continue;
    if (form == CountPlace::one && fits(arguments[count])) continue;
    if (!standing) standing.emplace(caller, arguments[parameters.comm]);
    if (standing->error != 0) return standing->error;
    if (!standing->is_among(readers, static_cast<int>(arguments[parameters.comm - 1]))) continue;
    const bool by_peer = form == CountPlace::by_peer;
    const int length = by_peer ? standing->peers : standing->ranks;
    if (form == CountPlace::one || !narrow(arguments[count], length, copies) ||
        (by_peer && !narrow(arguments[count + 1], length, copies))) {
      return report_absence(name);
    }
  }
  if (target.ours == nullptr) return std::apply(target.stock, arguments);
  return std::apply([&](auto... words) { return target.ours(target.stock, words...); }, arguments);
}

}  // namespace venturi::dropin
