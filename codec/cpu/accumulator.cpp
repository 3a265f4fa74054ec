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
void round_totals(const u8* __restrict totals, u32 divisor, u8* __restrict tile, u32 bytes) {
  using Bits = typename Arithmetic::Bits;
  using Wide = typename Arithmetic::Wide;
  for (size_t i = 0; i < bytes / sizeof(Bits); ++i) {
    const auto total = load<Wide>(totals + i * sizeof(Wide));
    store(tile + i * sizeof(Bits),
          Arithmetic::narrow(divisor == 1 ? total : divided(total, divisor)));
  }
}

}  // namespace

void Accumulator::add(const u8* tile, u32 bytes) {
  with_arithmetic(work_.type, [&]<class Arithmetic>(Arithmetic) {
    using Wide = typename Arithmetic::Wide;
    if (empty_) {
      update_totals<Arithmetic>(totals_.data(), tile, bytes,
                                [](const u8*, Wide operand) { return operand; });
      return;
    }
    with_combiner(work_.op, [&]<ReduceOp Op>(OpTag<Op>) {
      update_totals<Arithmetic>(totals_.data(), tile, bytes, [](const u8* total, Wide operand) {
        return combine<Op>(load<Wide>(total), operand);
      });
    });
  });
  empty_ = false;
}

void Accumulator::finish(u8* tile, u32 bytes) {
  with_arithmetic(work_.type, [&]<class Arithmetic>(Arithmetic) {
    round_totals<Arithmetic>(totals_.data(), work_.divisor, tile, bytes);
  });
  empty_ = true;
}

}  // namespace venturi::codec::cpu
