#include "codec/cpu/accumulator.hpp"

#include "codec/arithmetic.hpp"

namespace venturi::codec::cpu {
namespace {

/// Sets each total to `update(total, widened element of the tile)`.
template <class Arithmetic, class Update>
void update_totals(u8* __restrict totals, const u8* __restrict tile, u32 bytes, Update update) {
  using Bits = typename Arithmetic::Bits;
  using Wide = typename Arithmetic::Wide;
  for (size_t i = 0; i < bytes / sizeof(Bits); ++i) {
    const Wide operand = Arithmetic::widen(load<Bits>(tile + i * sizeof(Bits)));
    store(totals + i * sizeof(Wide), update(totals + i * sizeof(Wide), operand));
  }
}

template <class Arithmetic>
void round_totals(const u8* __restrict totals, u8* __restrict tile, u32 bytes) {
  using Bits = typename Arithmetic::Bits;
  using Wide = typename Arithmetic::Wide;
  for (size_t i = 0; i < bytes / sizeof(Bits); ++i) {
    store(tile + i * sizeof(Bits), Arithmetic::narrow(load<Wide>(totals + i * sizeof(Wide))));
  }
}

}  // namespace

void Accumulator::add(const u8* tile, u32 bytes) {
  with_arithmetic(work_.type, [&]<class Arithmetic>(Arithmetic) {
    using Wide = typename Arithmetic::Wide;
    const auto update = [&](auto function) {
      update_totals<Arithmetic>(totals_.data(), tile, bytes, function);
    };
    if (work_.has_factor(added_)) {
      if (added_ == 0) update([](const u8*, Wide) { return empty_sum<Wide>(); });
      update([factor = factors_[added_]](const u8* total, Wide operand) {
        return combine<ReduceOp::sum>(load<Wide>(total), multiplied<Arithmetic>(operand, factor));
      });
    } else if (added_ == 0) {
      update([](const u8*, Wide operand) { return operand; });
    } else {
      with_combiner(work_.op, [&]<ReduceOp Op>(OpTag<Op>) {
        update(
            [](const u8* total, Wide operand) { return combine<Op>(load<Wide>(total), operand); });
      });
    }
    if (work_.divides_after(added_)) {
      update([divisor = work_.scaling.divisor](const u8* total, Wide) {
        return divided(load<Wide>(total), divisor);
      });
    }
  });
  ++added_;
}

void Accumulator::finish(u8* tile, u32 bytes) {
  with_arithmetic(work_.type, [&]<class Arithmetic>(Arithmetic) {
    round_totals<Arithmetic>(totals_.data(), tile, bytes);
  });
  added_ = 0;
}

}  // namespace venturi::codec::cpu
