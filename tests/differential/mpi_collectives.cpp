// Generates one collective, and runs it.
#include <map>

#include "comm/routing/tuning.hpp"
#include "tests/differential/mpi_traffic.hpp"
#include "tools/support/buffer.hpp"
#include "tools/support/call.hpp"
#include "tools/support/generate.hpp"

namespace venturi::test {
namespace {

using support::Bytes;
using support::Pattern;
using enum Pattern;

constexpr std::array patterns = {allreduce, reduce, allgather, alltoall, broadcast};

struct Number {
  const char* name;
  MPI_Datatype type;
  ElementType element;  ///< Gives its size and its data.

  [[nodiscard]] bool is_real() const { return type == MPI_FLOAT || type == MPI_DOUBLE; }
};

Number draw_number(Dice& dice) {
  using enum ElementType;
  const Number single{"float", MPI_FLOAT, f32};
  return dice.pick(std::array<Number, 12>{{single,
                                           single,
                                           single,
                                           {"double", MPI_DOUBLE, f64},
                                           {"int", MPI_INT, i32},
                                           {"unsigned", MPI_UNSIGNED, u32},
                                           {"long", MPI_LONG, i64},
                                           {"unsigned long", MPI_UNSIGNED_LONG, u64},
                                           {"uint64", MPI_UINT64_T, u64},
                                           {"int8", MPI_INT8_T, i8},
                                           {"uint8", MPI_UINT8_T, u8},
                                           {"short", MPI_SHORT, bf16}}});
}

/// Associative, but not commutative: the last byte that is odd wins.
// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's.
void last_odd(void* earlier, void* later, int* count, MPI_Datatype* type) {
  int size = 0;
  MPI_Type_size(*type, &size);
  for (int i = 0; i < *count * size; ++i) {
    u8& byte = static_cast<u8*>(later)[i];
    byte = byte % 2 == 1 ? byte : static_cast<u8*>(earlier)[i];
  }
}

struct Operator {
  const char* name;
  MPI_Op op;
  std::optional<ReduceOp> rounding;  ///< If floats depend on the order under it.
};

Operator draw_operator(Dice& dice, const Number& number) {
  static const MPI_Op own = [] {
    MPI_Op made = MPI_OP_NULL;
    MPI_Op_create(last_odd, 0, &made);
    return made;
  }();
  const Operator sum{"sum", MPI_SUM, ReduceOp::sum};
  return dice.pick(std::array<Operator, 8>{{sum,
                                            sum,
                                            sum,
                                            {"product", MPI_PROD, ReduceOp::prod},
                                            {"min", MPI_MIN},
                                            {"max", MPI_MAX},
                                            {"own", own},
                                            number.is_real() ? sum : Operator{"xor", MPI_BXOR}}});
}

/// The elements of one block, for a message of `unit` bytes an element.
int draw_count(Dice& dice, size_t unit) {
  const auto reaching = [&](size_t bytes) { return static_cast<int>(ceil_div(bytes, unit)); };
  const int threshold = reaching(tuning::hand_over_between_hosts);
  if (dice.one_in(60))
    return reaching(tuning::cpu_chunk_bytes) * (1 + dice.below(3)) + dice.below(3) - 1;
  return dice.pick(std::array{dice.below(3), dice.below(threshold), threshold - 1, threshold,
                              threshold + 1, threshold + dice.below(threshold / 2),
                              threshold + dice.below(threshold / 2)});
}

/// Inputs repeat, which keeps the reference cheap. No chunk's or piece's size is a multiple.
constexpr size_t period = 1031;

Bytes period_of(ElementType element, u64 seed) {
  constexpr size_t starts = 16384;
  static const std::map<ElementType, Bytes> pools = [] {
    using enum ElementType;
    std::map<ElementType, Bytes> made;
    for (const ElementType type : {f32, f64, i32, u32, i64, u64, i8, u8, bf16}) {
      made[type] = element_bytes(type) == 1 ? support::random_bytes(starts + period, 1)
                                            : support::tensor_like(type, starts + period, 1);
    }
    return made;
  }();
  const u8* start = pools.at(element).data() + seed % starts * element_bytes(element);
  return {start, start + period * element_bytes(element)};
}

/// One way to name `count` numbers: as they are, as one derived type, or with gaps between them.
class Shape {
 public:
  enum Kind : u8 { plain, whole, spaced };

  Shape(Kind kind, const Number& number, int numbers)
      : count(kind == whole ? 1 : numbers),
        type(number.type),
        bytes(static_cast<size_t>(numbers) * element_bytes(number.element) *
              (kind == spaced ? 2 : 1)),
        name(std::array{"plain", "whole", "spaced"}[kind]),
        is_derived_(kind != plain) {
    const auto stride = static_cast<MPI_Aint>(2 * element_bytes(number.element));
    if (kind == whole) MPI_Type_contiguous(numbers, number.type, &type);
    if (kind == spaced) MPI_Type_create_resized(number.type, 0, stride, &type);
    if (is_derived_) MPI_Type_commit(&type);
  }
  ~Shape() {
    if (is_derived_) MPI_Type_free(&type);
  }
  Shape(const Shape&) = delete;
  Shape& operator=(const Shape&) = delete;

  int count;
  MPI_Datatype type;
  size_t bytes;  ///< That one block spans.
  const char* name;

 private:
  bool is_derived_;
};

/// A buffer at an odd place between margins, which count in its digest.
class Area {
 public:
  Area(Dice& dice, MemorySpace space, size_t bytes, const Bytes& contents)
      : start_(8 * static_cast<size_t>(1 + dice.below(16))),
        bytes_(bytes),
        buffer_(dice.one_in(5) ? MemorySpace::host : space, filled_with(contents)) {}

  [[nodiscard]] u8* data() const { return buffer_.data() + start_; }
  [[nodiscard]] size_t digest() const { return digest_of(buffer_.read()); }
  [[nodiscard]] size_t digest_with(const Bytes& contents) const {
    return digest_of(filled_with(contents));
  }

 private:
  static size_t digest_of(const Bytes& all) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(all.data()), all.size()});
  }

  [[nodiscard]] Bytes filled_with(const Bytes& contents) const {
    Bytes all(bytes_ + 2 * start_, 0x5a);
    for (size_t at = 0; at < bytes_; at += contents.size())
      std::memcpy(&all[start_ + at], contents.data(), std::min(contents.size(), bytes_ - at));
    return all;
  }

  size_t start_;
  size_t bytes_;
  support::Buffer buffer_;
};

struct Side {
  void* start;
  int count;
  MPI_Datatype type;
};

/// Where MPI has functions for large counts, some ranks take those.
int call(Pattern pattern, Side in, Side out, MPI_Op op, int root, MPI_Comm comm,
         [[maybe_unused]] bool has_large_counts = false) {
#if MPI_VERSION >= 4
  if (has_large_counts) {
    switch (pattern) {
      case allreduce: return MPI_Allreduce_c(in.start, out.start, out.count, out.type, op, comm);
      case reduce: return MPI_Reduce_c(in.start, out.start, out.count, out.type, op, root, comm);
      case broadcast: return MPI_Bcast_c(out.start, out.count, out.type, root, comm);
      default:
        return (pattern == allgather ? MPI_Allgather_c : MPI_Alltoall_c)(
            in.start, in.count, in.type, out.start, out.count, out.type, comm);
    }
  }
#endif
  switch (pattern) {
    case allreduce: return MPI_Allreduce(in.start, out.start, out.count, out.type, op, comm);
    case reduce: return MPI_Reduce(in.start, out.start, out.count, out.type, op, root, comm);
    case broadcast: return MPI_Bcast(out.start, out.count, out.type, root, comm);
    default:
      return (pattern == allgather ? MPI_Allgather : MPI_Alltoall)(
          in.start, in.count, in.type, out.start, out.count, out.type, comm);
  }
}

/// What all ranks draw alike.
struct Choice {
  Pattern pattern;
  Number number;
  Operator op;
  bool reduces = pattern == allreduce || pattern == reduce;
  bool has_blocks = pattern == allgather || pattern == alltoall;
  int count = 0;
  int root = 0;  ///< As this rank passes it.
  bool in_place = false;
  bool mixes_shapes = false;
  int spare = 0;  ///< Room that this rank offers beyond what it gets.
  u64 data_seed = 0;

  [[nodiscard]] Bytes input_of(int rank) const {
    Bytes input = period_of(number.element, data_seed + 1237 * static_cast<u64>(rank));
    // A NaN, except where its payload would depend on the arithmetic.
    if (number.is_real() && !(reduces && op.rounding))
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

Choice draw_choice(Dice& dice, const Place& place) {
  const Number number = draw_number(dice);
  Choice choice{dice.pick(patterns), number, draw_operator(dice, number)};
  const int blocks = choice.has_blocks ? std::max(place.ranks, place.peers) : 1;
  choice.count = draw_count(dice, element_bytes(number.element) * static_cast<size_t>(blocks));
  choice.root = draw_root(dice, place);
  choice.in_place = dice.one_in(3) && !place.between_groups;
  // Open MPI hangs if only some ranks' counts are 0.
  choice.mixes_shapes = dice.one_in(5) && !choice.reduces && choice.count > 0;
  choice.data_seed = dice.word();
#ifdef OPEN_MPI
  // The standard forbids it, but Open MPI delivers.
  if (dice.one_in(6) && place.ranks == 2 && !place.between_groups &&
      (choice.pattern == broadcast || choice.pattern == allgather)) {
    choice.count = 1 + choice.count % 100;
    choice.in_place = choice.mixes_shapes = false;
    if (place.rank != choice.root) choice.spare = tuning::hand_over_between_hosts;
  }
#else
  // MPICH 4.0 crashes on it.
  if (choice.pattern == reduce && choice.root != 0) choice.in_place = false;
#endif
  if (choice.pattern == reduce && choice.root != place.rank) choice.in_place = false;
  return choice;
}

/// One period of what docs/numerics.md promises, where that can differ from MPI's.
std::optional<Bytes> promised(const Choice& choice, const Place& place, const Stage& stage) {
  if (!choice.reduces || !choice.number.is_real() || !choice.op.rounding || place.between_groups ||
      (choice.pattern == reduce && choice.root != place.rank)) {
    return std::nullopt;
  }
  support::Reduction reduction{choice.number.element, *choice.op.rounding};
  if (choice.pattern == reduce) reduction.root = choice.root;
  std::vector<Bytes> operands;
  for (const int rank : place.world_ranks()) {
    reduction.hosts.push_back(stage.hosts[static_cast<size_t>(rank)]);
    operands.push_back(choice.input_of(static_cast<int>(operands.size())));
  }
  return support::reference_reduce(reduction, operands);
}

}  // namespace

void run_collective(Step step, const Place& place) {
  const Choice choice = draw_choice(step.dice, place);
  Traffic traffic(step.dice, place);
  Dice own = step.dice.of_rank(place.rank);
  const auto draw_kind = [&] {
    return static_cast<Shape::Kind>(own.below(choice.mixes_shapes ? 3 : 1));
  };
  const Shape sent(draw_kind(), choice.number, choice.count);
  const Shape taken(draw_kind(), choice.number, choice.count + choice.spare);
  const auto peers = static_cast<size_t>(place.peers);
  const Bytes input = choice.input_of(place.rank);
  const Area in(own, step.stage.space, sent.bytes * (choice.pattern == alltoall ? peers : 1),
                input);
  const Area out(own, step.stage.space, taken.bytes * (choice.has_blocks ? peers : 1),
                 choice.in_place ? input : choice.input_of(place.rank + place.ranks));
  step.write("does",
             concat(name_of(choice.pattern), " of ", choice.count, ' ', choice.number.name, " (",
                    sent.name, " to ", taken.name, ", ", choice.spare, " spare), ", choice.op.name,
                    ", root ", choice.root, choice.in_place ? ", in place" : "", ", as rank ",
                    place.rank, " of ", place.ranks, place.between_groups ? " between groups" : "",
                    ", with ", traffic.name()));
  traffic.before();
  const int code = call(choice.pattern,
                        choice.in_place ? Side{MPI_IN_PLACE, 0, MPI_DATATYPE_NULL}
                                        : Side{in.data(), sent.count, sent.type},
                        {out.data(), taken.count, taken.type}, choice.op.op, choice.root,
                        place.comm, own.one_in(3));
  const std::string others = concat("code ", class_of(code), " traffic ", traffic.after(),
                                    " input ", in.digest(), " output ");
  step.write("gives", concat(others, out.digest()));
  if (const std::optional<Bytes> result = promised(choice, place, step.stage))
    step.write("may-give", concat(others, out.digest_with(*result)));
}

void run_bad_collective(Step step, const Place& place) {
  if (place.between_groups) return;
  constexpr int count = tuning::hand_over_between_hosts / sizeof(float);
  std::vector<float> numbers(2 * static_cast<size_t>(count * place.ranks), 1);
  Side in{numbers.data(), count, MPI_FLOAT};
  Side out{&numbers[numbers.size() / 2], count, MPI_FLOAT};
  Pattern pattern = step.dice.pick(patterns);
  MPI_Op op = MPI_SUM;
  int root = 0;
  const int fault = step.dice.below(6);
  // MPICH 4.0 does not check the count of a reduction.
  if (fault == 0) pattern = step.dice.pick(std::array{allgather, alltoall, broadcast});
  if (fault >= 2) pattern = fault == 2 ? step.dice.pick(std::array{reduce, broadcast}) : allreduce;
  switch (fault) {
    case 0: out.count = in.count = -1; break;
    case 1: out.type = in.type = MPI_DATATYPE_NULL; break;
    case 2: root = place.ranks; break;
    case 3: op = MPI_OP_NULL; break;
    case 4: op = MPI_BAND; break;
    default: in = out;
  }
  step.write("does", concat(name_of(pattern), " with ",
                            std::array{"a negative count", "no type", "a bad root", "no operator",
                                       "an operator for integers", "one buffer for both"}
                                .at(static_cast<size_t>(fault))));
  step.write("gives", concat("code ", class_of(call(pattern, in, out, op, root, place.comm))));
}

}  // namespace venturi::test
