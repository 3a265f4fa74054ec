#include "tests/ranks/trial.hpp"

#include <random>

#include "tests/harness/kinds.hpp"

namespace venturi::test {
namespace {

u64 bits_of(ElementType type, u64 number) {
  return is_float(type) ? support::float_bits(type, static_cast<double>(number)) : number;
}

std::vector<Bytes> inputs_for(const Call& call, const Manner& manner) {
  std::vector<Bytes> inputs;
  for (int rank = 0; rank < call.ranks; ++rank) {
    const size_t count = call.layout(rank).input_bytes / element_bytes(call.type);
    const u64 seed = 1000 * manner.seed + inputs.size();
    Bytes& input = inputs.emplace_back(varied_data(call.type, count, seed));
    std::mt19937_64 random(seed);
    for (size_t i = 0; manner.summable && i < count; ++i) {
      support::set_element(call.type, input, i, bits_of(call.type, random() % 3));
    }
  }
  return inputs;
}

/// A rank with host buffers may still have a GPU, which must be able to read the factor.
MemorySpace factor_space(MemorySpace buffers) {
  return buffers == MemorySpace::host && memory_under_test() == MemorySpace::device
             ? MemorySpace::pinned
             : buffers;
}

Manner possible(Manner manner, const Call& call) {
  manner.in_place = manner.in_place && call.can_be_in_place();
  manner.misalignment *= element_bytes(call.type);
  return manner;
}

Bytes first_contents(const support::Layout& layout, const Bytes& input, bool in_place) {
  Bytes contents(std::max(input.size(), in_place ? layout.output_bytes : 0), 0xEE);
  std::ranges::copy(input, contents.data() + layout.input_offset);
  return contents;
}

}  // namespace

std::vector<Pattern> all_patterns() {
  std::vector<Pattern> patterns(support::pattern_names.size());
  for (size_t i = 0; i < patterns.size(); ++i) patterns[i] = static_cast<Pattern>(i);
  return patterns;
}

Trial::Trial(const Seat& seat, Call call, const Manner& manner)
    : seat_(seat),
      call_(std::move(call)),
      manner_(possible(manner, call_)),
      layout_(call_.layout(seat.rank, manner_.in_place)),
      inputs_(inputs_for(call_, manner_)),
      first_contents_(first_contents(layout_, inputs_.at(seat.rank), manner_.in_place)),
      earlier_input_(call_.is_delta ? earlier_inputs().at(seat.rank) : Bytes()),
      earlier_output_(call_.is_delta ? call_.reference(seat.rank, earlier_inputs(), seat.hosts)
                                     : Bytes()),
      sent_base_(seat.space, earlier_input_, manner_.misalignment),
      base_(seat.space, earlier_output_, 2 * manner_.misalignment),
      input_(seat.space, first_contents_, manner_.misalignment),
      separate_output_(
          seat.space,
          base_kind() == BaseKind::in_output ? earlier_output_ : Bytes(layout_.output_bytes, 0xEE),
          3 * manner_.misalignment),
      factor_(factor_space(seat.space), sizeof(u64)) {
  for (size_t rank = 0; manner.summable && rank < call_.factors.size(); ++rank) {
    call_.factors[rank] = bits_of(call_.type, 1 + rank % 2);
  }
  copy_memory(seat.space, factor_.data(), &call_.factors.at(seat.rank), sizeof(u64));
}

BaseKind Trial::base_kind() const {
  return call_.is_delta && seat_.rank == manner_.odd_rank ? manner_.base : BaseKind::right;
}

std::vector<Bytes> Trial::earlier_inputs() const {
  std::vector<Bytes> earlier;
  for (const Bytes& input : inputs_) {
    earlier.push_back(another_version(input, call_.type, manner_.seed + earlier.size()));
    if (base_kind() == BaseKind::stale)
      earlier.back() = stepped(earlier.back(), ElementType::u8, 1e-4, 1, manner_.seed);
  }
  return earlier;
}

support::Buffers Trial::buffers(CUstream_st* stream) const {
  u8* output = (manner_.in_place ? input_ : separate_output_).data() + layout_.output_offset;
  const bool has_base = base_kind() != BaseKind::missing;
  const u8* const base = base_kind() == BaseKind::in_output ? output : base_.data();
  return {layout_.input_bytes > 0 ? input_.data() + layout_.input_offset : nullptr,
          layout_.output_bytes > 0 ? output : nullptr,
          stream,
          manner_.late_factor ? factor_.data() : nullptr,
          has_base ? base : nullptr,
          has_base ? sent_base_.data() : nullptr};
}

void Trial::check() const {
  CAPTURE(seat_.rank, name_of(call_.pattern), name_of(call_.type), name_of(call_.op), call_.count,
          call_.root, manner_.seed, manner_.in_place, manner_.misalignment, manner_.late_factor,
          call_.is_delta, manner_.base, manner_.odd_rank);
  const Bytes output = call_.reference(seat_.rank, inputs_, seat_.hosts);
  Bytes contents = first_contents_;
  if (manner_.in_place) {
    std::ranges::copy(output, contents.data() + layout_.output_offset);
  } else {
    CHECK(difference(separate_output_.read(), output) == "");
  }
  CHECK(difference(input_.read(), contents) == "");
  if (call_.is_delta) CHECK(difference(base_.read(), earlier_output_) == "");
}

}  // namespace venturi::test
