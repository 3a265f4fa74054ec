#include "tests/differential/nccl_builder.hpp"

#include <algorithm>

namespace venturi::differential {

Builder::Builder(u64 seed, const Settings& chosen)
    : settings(chosen), random(seed), program{seed}, used_bytes_(chosen.ranks) {}

size_t Builder::any_size() {
  constexpr size_t budget_bytes = 24 * mib;
  const int kind = random.below(program.arena_bytes > budget_bytes ? 50 : 100);
  if (kind < 4) return 0;
  if (kind < 12) return size_t{1} << random.below(4);
  if (kind < 25) return 1 + random.below(4 * kib);
  if (kind >= 50 && kind < 58) return 8 * random.below(48 * kib);
  if (kind == 99) return 4 * mib + 8 * random.below(640 * kib);
  size_t threshold = kind < 40   ? 8 * kib
                     : kind < 50 ? 16 * kib
                     : kind < 80 ? 128 * kib
                     : kind < 95 ? mib
                                 : 4 * mib;
  if (kind >= 58 && settings.has(Feature::verdict_sizes) && random.one_in(2))
    threshold = kind < 72 ? 64 * kib : kind < 90 ? 256 * kib : kind < 98 ? threshold : 16 * mib;
  return threshold + random.one_of({-32, -8, -1, 0, 0, 0, 2, 4, 8, 1000});
}

int Builder::add_message(int comm, int from, int to, size_t bytes, bool plain) {
  return add(comm, {Pattern::send, 2, bytes, ElementType::u8}, {from, to}, plain);
}

int Builder::add_collective(int comm, Pattern pattern, size_t bytes, int root, bool plain) {
  const std::vector<int>& ranks = ranks_of(comm);
  support::Call shape{pattern, static_cast<int>(ranks.size()), 0, ElementType::u8};
  shape.root = root == none ? random.below(shape.ranks) : position_of(ranks, root);
  if (shape.reduces()) {
    shape.type = random.one_in(2) ? random.one_of({ElementType::bf16, ElementType::f32})
                                  : static_cast<ElementType>(random.below(operation_type_count));
    if (random.one_in(2)) shape.op = static_cast<ReduceOp>(random.below(reduce_op_names.size()));
  }
  while (shape.op == ReduceOp::premul_sum && shape.factors.size() < ranks.size()) {
    const u64 quarters = 1 + random.below(7);
    shape.factors.push_back(is_float(shape.type)
                                ? support::float_bits(shape.type, static_cast<double>(quarters) / 4)
                                : quarters);
  }
  const size_t block_bytes = ceil_div(bytes, shape.blocks());
  shape.count = ceil_div<size_t>(block_bytes, element_bytes(shape.type));
  // Or the blocks of three ranks would seldom be whole elements of a wide type.
  if (!shape.reduces() && shape.blocks() > 1 && bytes % 4 == 0)
    shape.count = round_up<size_t>(shape.count, 4);
  return add(comm, shape, ranks, plain);
}

int Builder::add(int comm, const support::Call& shape, const std::vector<int>& ranks, bool plain) {
  const int number = operation_count();
  Operation& operation = program.operations.emplace_back(Operation{comm, shape});
  if (!operation.is_point_to_point()) operation.bundle = number;
  const ElementType usual = shape.reduces() ? shape.type : type_that_divides(shape.count);
  const bool mixes_types = random.one_in(3) && settings.has(Feature::mixed_types);
  // NCCL drops an empty collective, but not an empty message.
  const bool mixes_forms =
      operation.is_point_to_point() && shape.count > 0 && settings.has(Feature::mixed_forms);
  for (const int rank : ranks) {
    Part& part = operation.parts.emplace_back(Part{rank, position_of(ranks_of(comm), rank)});
    part.type = mixes_types && !shape.reduces() ? type_that_divides(shape.count) : usual;
    part.as_messages = (random.one_in(3) && mixes_forms) || shape.pattern == Pattern::send;
    part.content = content_for(operation, part.type, plain);
    place(operation, static_cast<int>(operation.parts.size()) - 1, plain);
  }
  return number;
}

ElementType Builder::type_that_divides(size_t bytes) {
  while (true) {
    const auto type = static_cast<ElementType>(random.below(operation_type_count));
    if (bytes % element_bytes(type) == 0) return type;
  }
}

Content Builder::content_for(const Operation& operation, ElementType type, bool plain) {
  // Eight times a prime, so that no tile, chunk or block repeats the one before it.
  Content content{type, {}, random.bits(), size_t{8} * (plain ? 61 : 1543)};
  if (random.one_in(2))
    content.style = static_cast<Style>(random.below(static_cast<int>(Style::whole)));
  if (!operation.shape.reduces()) {
    if (settings.repeats) content.change = static_cast<Change>(random.below(4));
    if (is_bytes(type) && random.one_in(2))
      content.type = random.one_of({ElementType::bf16, ElementType::f32, ElementType::i64});
  } else if (is_float(type) && content.style > Style::sparse) {
    content.style = Style::tensor;  // Others hold NaNs, or can make them.
  }
  return content;
}

void Builder::place(Operation& operation, int index, bool plain) {
  Part& part = operation.parts[index];
  const support::Call& shape = operation.shape;
  const bool in_place = random.one_in(3) && shape.can_be_in_place();
  const support::Layout layout = shape.layout(index, in_place);
  const auto buffer = [&](size_t bytes) {
    const size_t shift = random.one_in(4) ? element_bytes(part.type) : 0;
    return allocate(part.rank, bytes, shift).offset;
  };
  const size_t input = buffer(std::max(layout.input_bytes, in_place ? layout.output_bytes : 0));
  const size_t output = in_place ? input : buffer(layout.output_bytes);
  part.input = {input + layout.input_offset, layout.input_bytes};
  part.output = {output + layout.output_offset, layout.output_bytes};
  if (random.one_in(2) && !plain && shape.bytes() < 2 * mib) {
    part.origin = allocate(part.rank, layout.input_bytes);
    part.snapshot = allocate(part.rank, layout.output_bytes);
  }
  if (shape.op == ReduceOp::premul_sum && random.one_in(2))
    part.factor = allocate(part.rank, element_bytes(shape.type));
}

Region Builder::allocate(int rank, size_t bytes, size_t shift) {
  constexpr size_t guard_bytes = 64;
  const size_t offset = round_up<size_t>(used_bytes_[rank] + guard_bytes, 128) + shift;
  used_bytes_[rank] = offset + bytes;
  program.arena_bytes = std::max(program.arena_bytes, used_bytes_[rank] + guard_bytes);
  return {offset, bytes};
}

void Builder::bundle_from(int first) {
  for (Operation& operation : std::span(program.operations).subspan(first)) {
    operation.bundle = first;
    support::Call& shape = operation.shape;
    // NCCL's order of additions depends on the rest of the bundle, which a drop-in may take away.
    // So those of more than two ranks must be exact. Of two, it fuses only one rank's factor,
    // which in an average shows in subnormals.
    if (!shape.reduces() || !is_float(shape.type)) continue;
    if (shape.ranks == 2 && shape.op != ReduceOp::premul_sum && shape.op != ReduceOp::avg) continue;
    if (shape.op != ReduceOp::min && shape.op != ReduceOp::max) shape.op = ReduceOp::sum;
    for (Part& part : operation.parts) {
      part.content.style = Style::whole;
      part.factor = {};
    }
  }
}

void Builder::chain(int producer, int consumer, int rank) {
  const Operation& first = program.operations[producer];
  Operation& second = program.operations[consumer];
  Part& part = second.parts[second.part_of(rank)];
  const Region got = first.parts[first.part_of(rank)].output;
  // NCCL needs its elements aligned.
  if (got.offset % element_bytes(part.type) != 0) return;
  part.source = producer;
  part.content = first.parts[first.shape.root].content;
  part.input = got;
  part.origin = {};
}

}  // namespace venturi::differential
