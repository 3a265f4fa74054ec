#include "tools/bench/workload.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace venturi::bench {

using support::Call;
using support::Piece;

Call call_of(const Settings& settings, ElementType type, int ranks, size_t bytes) {
  Call call{.pattern = settings.pattern.value_or(support::Pattern{}),
            .ranks = ranks,
            .type = type,
            .op = settings.reduction,
            .root = settings.root};
  call.count = std::max<size_t>(1, bytes / element_bytes(type) / call.blocks());
  for (int rank = 0; rank < ranks; ++rank) {
    const int factor = 2 + rank % 2;
    call.factors.push_back(is_float(type) ? support::float_bits(type, factor / 4.0)
                                          : static_cast<u64>(factor));
  }
  return call;
}

Workload::Workload(const Settings& settings, const Sample& sample, const World& world,
                   const Workbench& workbench)
    : sample_(sample),
      world_(world),
      largest_(call_of(settings, sample.type, world.ranks, std::ranges::max(settings.sizes))),
      stream_(workbench.stream()),
      output_(workbench.space(),
              std::max({largest_.bytes(), largest_.layout(world.rank).input_bytes,
                        largest_.layout(world.rank).output_bytes})),
      input_(workbench.space(), output_.size() + offset_of(inputs - 1)),
      bases_(workbench.space(), sample.base.empty() ? 0 : 2 * output_.size()),
      staleness_(settings.has_stale_bases
                     ? static_cast<size_t>(world.rank) * element_bytes(sample.type)
                     : 0) {
  input_.repeat(sample.rotated(world.rank, world.ranks), input_.size());
  // This loads the checks' kernel, whose memory would otherwise be put down to the first call.
  std::ignore = input_.repeats(0, 1);
}

void Workload::place(std::vector<u64> islands) {
  if (!largest_.reduces()) return;
  reduction_ = largest_.reduction({}, std::move(islands));
  for (int rank = 0; rank < world_.ranks; ++rank)
    operands_.push_back(sample_.rotated(rank, world_.ranks));
  reduced_ = support::reference_reduce(reduction_, operands_);
}

support::Bytes Workload::period_of(const Piece& piece, u64 turn) const {
  support::Bytes period =
      piece.from == support::nobody ? reduced_ : sample_.rotated(piece.from, world_.ranks);
  std::ranges::rotate(period, period.begin() + static_cast<ptrdiff_t>(phase_of(piece, turn)));
  return period;
}

support::Buffers Workload::prepare(const Call& call, bool in_place, u64 turn) const {
  const support::Layout layout = call.layout(world_.rank, in_place);
  for (const Piece& piece : call.pieces(world_.rank)) {
    output_.repeat(poison_for(period_of(piece, turn)), piece.bytes,
                   layout.output_offset + piece.offset);
  }
  support::Buffers prepared = buffers(turn);
  if (call.is_delta) write_bases(call, turn, prepared);
  if (!in_place) return prepared;
  output_.repeat(sample_.rotated(world_.rank, world_.ranks, offset_of(turn)), layout.input_bytes,
                 layout.input_offset);
  prepared.input = output_.data() + layout.input_offset;
  prepared.output = output_.data() + layout.output_offset;
  return prepared;
}

void Workload::write_bases(const Call& call, u64 turn, support::Buffers& buffers) const {
  const Sample earlier = sample_.earlier();
  const auto write = [&](const Piece& piece) {
    bases_.repeat(earlier.rotated(piece.from, world_.ranks, phase_of(piece, turn) + staleness_),
                  piece.bytes, piece.offset);
  };
  std::ranges::for_each(call.pieces(world_.rank), write);
  write({output_.size(), call.layout(world_.rank).input_bytes, world_.rank, 0});
  buffers.base = bases_.data();
  buffers.sent_base = bases_.data() + output_.size();
}

u64 Workload::count_wrong(const Call& call, bool in_place, bool exact, u64 turn) const {
  const size_t size = element_bytes(call.type);
  const size_t start = call.layout(world_.rank, in_place).output_offset;
  u64 wrong = 0;
  for (const Piece& piece : call.pieces(world_.rank)) {
    // The same other bits come in every period, and judging them is slow.
    std::vector<std::optional<u64>> excused(exact ? 0 : reduced_.size() / size);
    const auto excuse = [&](size_t index, u64 bits) {
      if (excused.empty()) return false;
      const size_t in_period = (index + phase_of(piece, turn) / size) % excused.size();
      if (excused[index] != bits &&
          !support::within_rounding(reduction_, operands_, in_period, bits))
        return false;
      excused[index] = bits;
      return true;
    };
    wrong += output_.count_wrong(period_of(piece, turn), piece.bytes, call.type, excuse,
                                 start + piece.offset);
  }
  return wrong;
}

double Workload::rounding_error(const Call& call, bool in_place, u64 turn) const {
  const size_t size = element_bytes(call.type);
  double errors = 0;
  double values = 0;
  for (const Piece& piece : call.pieces(world_.rank)) {
    const size_t start = call.layout(world_.rank, in_place).output_offset + piece.offset;
    const support::Bytes result = output_.read(start, std::min(piece.bytes, reduced_.size()));
    for (size_t index = 0; index < result.size() / size; ++index) {
      const size_t in_period = (index * size + phase_of(piece, turn)) % reduced_.size() / size;
      const double exact = support::unrounded(reduction_, operands_, in_period);
      const double error =
          support::float_value(call.type, support::element_at(call.type, result, index)) - exact;
      if (!std::isfinite(error)) continue;
      errors += error * error;
      values += exact * exact;
    }
  }
  errors = World::total(errors);
  values = World::total(values);
  return values == 0 ? 0 : std::sqrt(errors / values);
}

}  // namespace venturi::bench
