// Reduces tiles in registers.
#pragma once

#include "codec/arithmetic.hpp"
#include "codec/gpu/checksum.cuh"

namespace venturi::codec::gpu {

/// How many times the room of its elements a type's totals take.
VENTURI_SHARED constexpr u32 widening_of(ElementType type) {
  return is_float(type) && element_bytes(type) < 4 ? 4 / element_bytes(type) : 1;
}

/// Serves the element types whose widening is between `MinWidening` and `MaxWidening`. The fewer
/// it serves, the fewer registers a kernel needs.
template <u32 MinWidening, u32 MaxWidening>
class Accumulator {
 public:
  __device__ void start(ElementType type, const Tile& tile) {
    with_type(type, [&](auto arithmetic) {
      update<decltype(arithmetic)>(tile, [](auto, auto operand) { return operand; });
    });
  }

  __device__ void add(ElementType type, ReduceOp op, const Tile& tile) {
    with_type(type, [&](auto arithmetic) {
      with_combiner(op, [&](auto tag) {
        update<decltype(arithmetic)>(tile, [](auto total, auto operand) {
          return combine<decltype(tag)::value>(total, operand);
        });
      });
    });
  }

  __device__ void add_multiple(ElementType type, const Tile& tile, u64 factor, bool first) {
    with_type(type, [&](auto arithmetic) {
      using Arithmetic = decltype(arithmetic);
      update<Arithmetic>(tile, [&](auto total, auto operand) {
        return combine<ReduceOp::sum>(first ? empty_sum<decltype(total)>() : total,
                                      multiplied<Arithmetic>(operand, factor));
      });
    });
  }

  __device__ void divide(ElementType type, u32 divisor) {
    with_type(type, [&](auto arithmetic) {
      update<decltype(arithmetic)>(Tile{},
                                   [&](auto total, auto) { return divided(total, divisor); });
    });
  }

  __device__ Tile finish(ElementType type) {
    Tile tile{};
    with_type(type, [&](auto arithmetic) {
      using Arithmetic = decltype(arithmetic);
      using Bits = typename Arithmetic::Bits;
      constexpr u32 per_vector = vector_bytes / sizeof(Bits);
#pragma unroll
      for (u32 i = 0; i < vectors_per_thread * per_vector; ++i) {
        const auto wide = total<typename Arithmetic::Wide>(i);
        tile.row[i / per_vector].fill(i % per_vector, Arithmetic::narrow(wide));
      }
    });
    return tile;
  }

 private:
  template <class Wide>
  using WideBits =
      std::conditional_t<sizeof(Wide) == 1, u8, std::conditional_t<sizeof(Wide) == 4, u32, u64>>;

  template <class Visitor>
  __device__ __forceinline__ static void with_type(ElementType type, Visitor visit) {
    with_arithmetic(type, [&](auto arithmetic) {
      using Arithmetic = decltype(arithmetic);
      constexpr u32 widening =
          sizeof(typename Arithmetic::Wide) / sizeof(typename Arithmetic::Bits);
      if constexpr (widening >= MinWidening && widening <= MaxWidening) visit(arithmetic);
    });
  }

  template <class Wide>
  __device__ __forceinline__ Wide total(u32 index) const {
    constexpr u32 per_vector = vector_bytes / sizeof(Wide);
    const Vector& vector = totals_[index / per_vector];
    return same_bits<Wide>(vector.element<WideBits<Wide>>(index % per_vector));
  }

  /// Sets each total to `function(total, widened element of the tile)`.
  template <class Arithmetic, class Function>
  __device__ __forceinline__ void update(const Tile& tile, Function function) {
    using Bits = typename Arithmetic::Bits;
    using Wide = typename Arithmetic::Wide;
    constexpr u32 per_vector = vector_bytes / sizeof(Bits);
    constexpr u32 per_total = vector_bytes / sizeof(Wide);
#pragma unroll
    for (u32 v = 0; v < vectors_per_thread * per_vector / per_total; ++v) {
      Vector updated{};
#pragma unroll
      for (u32 j = 0; j < per_total; ++j) {
        const u32 i = v * per_total + j;
        const Wide operand =
            Arithmetic::widen(tile.row[i / per_vector].element<Bits>(i % per_vector));
        updated.fill(j, same_bits<WideBits<Wide>>(function(total<Wide>(i), operand)));
      }
      totals_[v] = updated;
    }
  }

  Vector totals_[vectors_per_thread * MaxWidening] = {};
};

/// Decodes and reduces tile `index` of `count` operands.
template <bool AllSchemes, class Totals>
__device__ __forceinline__ Fault reduce_tile(Team& team, const Work& work, u32 count,
                                             const Operand* operands, const u64* factors, u64 index,
                                             Tile& tile) {
  Totals totals;
  Fault fault = Fault::none;
#pragma unroll 1
  for (u32 i = 0; i < count; ++i) {
    const Operand operand = operands[i];
    const Fault operand_fault = read_operand<AllSchemes>(team, work, operand, index, tile);
    if (fault == Fault::none) fault = operand_fault;
    if (!work.reduces(count)) return fault;
    if (work.has_factor(i)) {
      totals.add_multiple(work.type, tile, factors[i], i == 0);
    } else if (i == 0) {
      totals.start(work.type, tile);
    } else {
      totals.add(work.type, work.op, tile);
    }
    if (work.divides_after(i)) totals.divide(work.type, work.scaling.divisor);
  }
  tile = totals.finish(work.type);
  // A factor can turn the zeros beyond a short tile's end into -0 or NaN.
  truncate_tile(team, tile, bytes_in_tile(work.bytes, index));
  return fault;
}

}  // namespace venturi::codec::gpu
