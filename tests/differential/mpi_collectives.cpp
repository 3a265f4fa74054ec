// Generates one collective, and runs it.
#include <numeric>

#include "tests/differential/mpi_collectives_calls.hpp"
#include "tests/differential/mpi_collectives_data.hpp"
#include "tests/differential/mpi_traffic.hpp"

namespace venturi::test {
namespace collectives {
namespace {

using enum Function;

/// How the counts of a `v` form differ.
enum class Spread : u8 { equal, near, wild };

/// What all ranks draw alike.
struct Choice {
  Function function;
  Number number;
  Operator op;
  int count = 0;
  Spread spread = Spread::equal;
  int root = 0;  ///< As this rank passes it.
  bool in_place = false;
  bool mixes_shapes = false;
  bool is_non_blocking = false;
  int spare = 0;  ///< Room that this rank offers beyond what it gets.
  u64 data_seed = 0;

  [[nodiscard]] bool is(std::initializer_list<Function> functions) const {
    return std::ranges::count(functions, function) > 0;
  }
  [[nodiscard]] bool reduces() const { return is({allreduce, reduce}) || scatters_result(); }
  [[nodiscard]] bool scatters_result() const { return is({reduce_scatter, reduce_scatter_block}); }
  [[nodiscard]] bool gathers() const { return is({gather, gatherv}); }
  [[nodiscard]] bool scatters() const { return is({scatter, scatterv}); }
  [[nodiscard]] bool transposes() const { return is({alltoall, alltoallv, alltoallw}); }
  [[nodiscard]] bool has_parts() const {
    return is({reduce_scatter, allgatherv, alltoallv, alltoallw, gatherv, scatterv});
  }

  /// The numbers in a block, by ranks of MPI_COMM_WORLD.
  [[nodiscard]] int count_between(int from, int to) const {
    if (spread == Spread::equal) return count;
    if (is({allgatherv, gatherv})) to = 0;
    if (is({scatterv, reduce_scatter})) from = 0;
    if (transposes() && in_place && from > to) std::swap(from, to);
    Dice dice(data_seed + static_cast<u64>(1000 * from + to));
    const int near = count + dice.below(count / 2 + 1);
    return spread == Spread::near ? near : dice.pick(std::array{0, 3, near, 2 * near});
  }

  [[nodiscard]] Bytes input_of(int rank) const {
    Bytes input = period_of(number.element, data_seed + 1237 * static_cast<u64>(rank));
    // A NaN, except where its payload would depend on the arithmetic.
    if (number.is_real() && !(reduces() && op.rounding))
      support::set_element(number.element, input, static_cast<size_t>(rank), ~u64{0});
    return input;
  }
};

/// Between groups, the root is in the one that has the lower first rank.
int draw_root(Dice& dice, const Place& place) {
  const int drawn = dice.below(12);
  if (!place.between_groups) return drawn % place.ranks;
  if (place.world_ranks(true).front() < place.world_ranks().front()) return drawn % place.peers;
  return drawn % place.ranks == place.rank ? MPI_ROOT : MPI_PROC_NULL;
}

/// Keeps to what this MPI gets right, and adds what it allows beyond the standard.
void fit_to_mpi([[maybe_unused]] Dice& dice, const Place& place, Choice& choice) {
#ifdef OPEN_MPI
  if (dice.one_in(5) && place.ranks == 2 && !place.between_groups && !choice.reduces() &&
      !choice.is({alltoall, alltoallw, gather})) {
    if (dice.one_in(2) || !choice.has_parts()) choice.count %= 100;
    ++choice.count;
    choice.spread = std::min(choice.spread, Spread::near);
    choice.in_place = choice.mixes_shapes = choice.is_non_blocking = false;
    if ((place.rank == choice.root) == choice.gathers()) choice.spare = 128 * kib;
  }
#else
  // MPICH 4.0 crashes on these,
  if (choice.function == reduce_scatter && choice.spread != Spread::equal) choice.in_place = false;
  if (choice.function == reduce && choice.root != 0) choice.in_place = false;
  // and hangs on these.
  if (choice.function == allgatherv || (choice.is({gather, scatter}) && place.between_groups))
    choice.mixes_shapes = false;
#endif
}

Choice draw_choice(Dice& dice, const Place& place) {
  const Number number = draw_number(dice);
  Choice choice{static_cast<Function>(dice.below(function_names.size())), number,
                draw_operator(dice, number)};
  const bool is_judged_whole =
      choice.transposes() || choice.scatters_result() || choice.is({allgather, allgatherv});
  const int blocks = is_judged_whole ? std::max(place.ranks, place.peers) : 1;
  choice.count = draw_count(dice, element_bytes(number.element) * static_cast<size_t>(blocks));
  const Spread spread =
      dice.pick(std::array{Spread::equal, Spread::near, Spread::near, Spread::wild});
  // Between groups, both must reduce as many numbers.
  if (choice.scatters_result() && place.between_groups) {
    choice.count *= place.peers;
  } else if (choice.has_parts()) {
    choice.spread = spread;
  }
  choice.root = draw_root(dice, place);
  choice.in_place = dice.one_in(3) && !place.between_groups;
  // Open MPI hangs if only some ranks' counts are 0.
  choice.mixes_shapes = dice.one_in(5) && !choice.reduces() && choice.count > 0;
  choice.is_non_blocking = dice.one_in(8);
  choice.data_seed = dice.word();
  fit_to_mpi(dice, place, choice);
  if ((choice.function == reduce || choice.gathers() || choice.scatters()) &&
      choice.root != place.rank) {
    choice.in_place = false;
  }
  return choice;
}

/// The numbers in each block of this rank's input or output.
std::vector<int> counts_of(const Choice& choice, const Place& place, bool is_input) {
  const int own = place.world_ranks()[static_cast<size_t>(place.rank)];
  std::vector<int> peers = {own};
  if (choice.transposes() ||
      (is_input ? choice.scatters() : choice.gathers() || choice.is({allgather, allgatherv}))) {
    peers = place.world_ranks(place.between_groups);
  } else if (choice.scatters_result() && (is_input || choice.in_place)) {
    peers = place.world_ranks();
    is_input = true;
  }
  for (int& peer : peers) {
    // Open MPI does compare what a rank sends itself in an all-to-all.
    const int spare = choice.transposes() && peer == own ? 0 : choice.spare;
    peer = is_input ? choice.count_between(own, peer) : choice.count_between(peer, own) + spare;
  }
  return peers;
}

/// One of a call's buffers. Where it has displacements, its blocks lie in any order, with gaps, and
/// on both sides of the address that MPI gets.
class Operand {
 public:
  Operand(Dice& dice, const Choice& choice, std::vector<int> counts, MemorySpace space,
          const Bytes& contents)
      : shape_(draw_kind(dice, choice), choice.number, choice.has_parts() ? 1 : counts.front()),
        side_{nullptr, choice.has_parts() ? counts.front() : shape_.count, shape_.type,
              std::move(counts)},
        area(dice, space, lay_out(dice, choice), contents) {
    const bool has_places = choice.has_parts() && !choice.reduces() && side_.counts.size() > 1;
    const int origin = has_places && dice.one_in(4) ? side_.places.front() : 0;
    for (int& place : side_.places) place -= origin;
    side_.start = area.data() + static_cast<size_t>(origin) * shape_.bytes;
  }

  [[nodiscard]] const Side& side() const { return side_; }

  [[nodiscard]] std::string describe() const {
    std::string text = shape_.name;
    for (size_t block = 0; block < side_.places.size(); ++block)
      text += concat(' ', side_.counts[block], '@', side_.places[block]);
    return text;
  }

 private:
  static Shape::Kind draw_kind(Dice& dice, const Choice& choice) {
    return static_cast<Shape::Kind>(dice.below(choice.mixes_shapes ? 3 : 1));
  }

  /// Returns the bytes that the blocks span.
  size_t lay_out(Dice& dice, const Choice& choice) {
    const size_t blocks = side_.counts.size();
    if (!choice.has_parts()) return blocks * shape_.bytes;
    const bool is_loose = !choice.reduces() && blocks > 1 && !dice.one_in(3);
    std::vector<size_t> order(blocks);
    std::iota(order.begin(), order.end(), 0);
    for (size_t left = blocks; is_loose && left > 1; --left)
      std::swap(order[left - 1], order[dice.word() % left]);
    side_.places.resize(blocks);
    int end = 0;
    for (const size_t block : order) {
      side_.places[block] = end + (is_loose ? dice.below(40) : 0);
      end = side_.places[block] + side_.counts[block];
    }
    return static_cast<size_t>(end) * shape_.bytes;
  }

  Shape shape_;
  Side side_;

 public:
  Area area;
};

/// What MPI ignores on this rank is no use to read.
Arguments arguments_of(const Choice& choice, const Place& place, const Side& in, const Side& out) {
  Arguments arguments{in, out, choice.op.op, choice.root, place.comm};
  if (choice.function == reduce_scatter) arguments.out.counts = in.counts;
  const Side ignored{nullptr, -(MPI_Count{1} << 40) - 1};
  if (!place.between_groups && place.rank != choice.root) {
    if (choice.gathers()) arguments.out = ignored;
    if (choice.scatters()) arguments.in = ignored;
  }
  if (choice.in_place) (choice.scatters() ? arguments.out : arguments.in) = {MPI_IN_PLACE};
  return arguments;
}

/// One period of what docs/numerics.md promises, where that can differ from MPI's.
std::optional<Bytes> promised(const Choice& choice, const Place& place, const Stage& stage) {
  if (!choice.reduces() || !choice.number.is_real() || !choice.op.rounding ||
      place.between_groups || choice.is_non_blocking ||
      (choice.function == reduce && choice.root != place.rank)) {
    return std::nullopt;
  }
  support::Reduction reduction{choice.number.element, *choice.op.rounding};
  if (choice.function == reduce) reduction.root = choice.root;
  std::vector<Bytes> operands;
  for (const int rank : place.world_ranks()) {
    reduction.hosts.push_back(stage.hosts[static_cast<size_t>(rank)]);
    operands.push_back(choice.input_of(static_cast<int>(operands.size())));
  }
  Bytes result = support::reference_reduce(reduction, operands);
  if (!choice.scatters_result()) return result;
  const std::vector<int> counts = counts_of(choice, place, true);
  const size_t before = std::accumulate(counts.begin(), counts.begin() + place.rank, size_t{0});
  const auto shift = static_cast<ptrdiff_t>(before % period * element_bytes(choice.number.element));
  std::rotate(result.begin(), result.begin() + shift, result.end());
  return result;
}

void run(Step& step, const Place& place) {
  const Choice choice = draw_choice(step.dice, place);
  Traffic traffic(step.dice, place);
  Dice own = step.dice.of_rank(place.rank);
  // A non-blocking call's buffers go to MPI as they are.
  const MemorySpace space = choice.is_non_blocking ? MemorySpace::host : step.stage.space;
  const Bytes input = choice.input_of(place.rank);
  const Operand in(own, choice, counts_of(choice, place, true), space, input);
  Operand out(own, choice, counts_of(choice, place, false), space,
              choice.in_place ? input : choice.input_of(place.rank + place.ranks));
  if (choice.scatters_result() && choice.in_place) {
    // MPI may leave anything after the result.
    const auto count = static_cast<size_t>(in.side().counts[static_cast<size_t>(place.rank)]);
    out.area.keep_only(count * element_bytes(choice.number.element));
  }
  const Form blocking = own.one_in(3) ? Form::large_counts : Form::plain;
  step.write(
      "does",
      concat(name_of(choice.function), choice.is_non_blocking ? " (non-blocking)" : "", " of ",
             choice.count, ' ', choice.number.name, " (", in.describe(), " to ", out.describe(),
             ", ", choice.spare, " spare), ", choice.op.name, ", root ", choice.root,
             choice.in_place ? ", in place" : "", ", as rank ", place.rank, " of ", place.ranks,
             place.between_groups ? " between groups" : "", ", with ", traffic.name()));
  traffic.before();
  const int code = call(choice.function, choice.is_non_blocking ? Form::non_blocking : blocking,
                        arguments_of(choice, place, in.side(), out.side()));
  const std::string others = concat("code ", class_of(code), " traffic ", traffic.after(),
                                    " input ", in.area.digest(), " output ");
  step.write("gives", concat(others, out.area.digest()));
  if (const std::optional<Bytes> result = promised(choice, place, step.stage))
    step.write("may-give", concat(others, out.area.digest_with(*result)));
}

}  // namespace
}  // namespace collectives

void run_collective(Step step, const Place& place) { collectives::run(step, place); }

}  // namespace venturi::test
