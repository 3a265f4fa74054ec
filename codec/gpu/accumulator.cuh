// Reduces tiles. The arithmetic is behind real calls, and the totals are in local memory, so a
// kernel needs no more registers for it than for the codec.
#pragma once

#include "codec/arithmetic.hpp"
#include "codec/gpu/checksum.cuh"

namespace venturi::codec::gpu {

/// bf16, f16 and f32.
template <class Arithmetic>
inline constexpr bool is_tensor =
    std::is_same_v<typename Arithmetic::Wide, float> && sizeof(typename Arithmetic::Bits) > 1;

/// A thread's totals.
class Accumulator {
 public:
  /// Takes in operand `index`, which has a factor if `factors` is not null.
  template <class Arithmetic>
  __device__ __forceinline__ void add(ReduceOp op, u32 index, const u64* factors,
                                      const Tile& tile) {
    using Wide = typename Arithmetic::Wide;
    if (factors != nullptr) {
      const u64 factor = factors[index];
      update<Arithmetic, false>(tile, [&](Wide total, Wide operand) {
        return combine<ReduceOp::sum>(index == 0 ? empty_sum<Wide>() : total,
                                      multiplied<Arithmetic>(operand, factor));
      });
    } else if (index == 0) {
      update<Arithmetic, true>(tile, [](Wide, Wide operand) { return operand; });
    } else {
      with_combiner(op, [&]<class Op>(Op) VENTURI_INLINED {
        update<Arithmetic, Op::value == ReduceOp::sum>(
            tile, [](Wide total, Wide operand) { return combine<Op::value>(total, operand); });
      });
    }
  }

  template <class Arithmetic>
  __device__ __forceinline__ void divide(u32 divisor) {
    using Wide = typename Arithmetic::Wide;
    auto* const totals = reinterpret_cast<Wide*>(totals_);
#pragma unroll 4
    for (u32 i = 0; i < share_bytes / sizeof(typename Arithmetic::Bits); ++i) {
      store(totals + i, divided(load<Wide>(totals + i), divisor));
    }
  }

  template <class Arithmetic>
  __device__ __forceinline__ Tile finish() const {
    using Shape = RowOf<Arithmetic>;
    Tile tile{};
#pragma unroll rows_at_once < Arithmetic, true>
    for (u32 r = 0; r < vectors_per_thread; ++r) {
      Vector row{};
#pragma unroll
      for (u32 i = 0; i < Shape::elements; ++i) {
        const Vector& totals = totals_[r * Shape::widening + i / Shape::per_vector];
        row.fill(i, Arithmetic::narrow(Shape::total(totals, i % Shape::per_vector)));
      }
      tile = {{tile.row[1], tile.row[2], tile.row[3], row}};
    }
    return tile;
  }

 private:
  /// Only sums of tensors are unrolled: all of it would be half of a kernel's code. In a loop, the
  /// tile's rows move up, and so stay in registers.
  template <class Arithmetic, bool IsUsual>
  static constexpr int rows_at_once = IsUsual && is_tensor<Arithmetic> ? vectors_per_thread : 1;

  /// How the totals of one of a tile's vectors fill several.
  template <class Arithmetic, class Wide = typename Arithmetic::Wide>
  struct RowOf {
    using WideBits =
        std::conditional_t<sizeof(Wide) == 1, u8, std::conditional_t<sizeof(Wide) == 4, u32, u64>>;

    static constexpr u32 elements = vector_bytes / sizeof(typename Arithmetic::Bits);
    static constexpr u32 per_vector = vector_bytes / sizeof(Wide);
    static constexpr u32 widening = elements / per_vector;

    static __device__ Wide total(const Vector& totals, u32 index) {
      return same_bits<Wide>(totals.element<WideBits>(index));
    }
  };

  /// Sets each total to `function(total, widened element of the tile)`.
  template <class Arithmetic, bool IsUsual, class Function>
  __device__ __forceinline__ void update(Tile tile, Function function) {
    using Shape = RowOf<Arithmetic>;
#pragma unroll rows_at_once < Arithmetic, IsUsual>
    for (u32 r = 0; r < vectors_per_thread; ++r) {
#pragma unroll
      for (u32 v = 0; v < Shape::widening; ++v) {
        const Vector totals = totals_[r * Shape::widening + v];
        Vector updated{};
#pragma unroll
        for (u32 j = 0; j < Shape::per_vector; ++j) {
          const auto bits =
              tile.row[0].element<typename Arithmetic::Bits>(v * Shape::per_vector + j);
          const auto total = function(Shape::total(totals, j), Arithmetic::widen(bits));
          updated.fill(j, same_bits<typename Shape::WideBits>(total));
        }
        totals_[r * Shape::widening + v] = updated;
      }
      tile = {{tile.row[1], tile.row[2], tile.row[3], tile.row[0]}};
    }
  }

  alignas(vector_bytes) Vector totals_[4 * vectors_per_thread];
};

/// Takes in operand `index`, and after the last of `count` returns the result.
inline __device__ __noinline__ Tile accumulate(Accumulator& totals, const Work& work, u32 index,
                                               u32 count, const u64* factors, Tile tile) {
  __builtin_assume(__isLocal(&totals));
  with_arithmetic(work.type, [&]<class Arithmetic>(Arithmetic) VENTURI_INLINED {
    totals.add<Arithmetic>(work.op, index, work.has_factor(index) ? factors : nullptr, tile);
    if (work.divides_after(index)) totals.divide<Arithmetic>(work.scaling.divisor);
    if (index + 1 == count) tile = totals.finish<Arithmetic>();
  });
  return tile;
}

/// Whether the work is the sum of a buffer and one more tensor, as on two ranks or along a chain.
__device__ __forceinline__ bool adds_to_buffer(const Work& work, u32 count,
                                               const Operand* operands) {
  return count == 2 && work.op == ReduceOp::sum && work.scaling.divisor == 1 &&
         (work.type == ElementType::bf16 || work.type == ElementType::f16 ||
          work.type == ElementType::f32) &&
         !(operands[0].is_frame() && operands[1].is_frame());
}

/// Such a sum needs no totals, since its operands can come in either order.
__device__ __forceinline__ void add_tile(ElementType type, Tile& tile, const Tile& other) {
  with_arithmetic(type, [&]<class Arithmetic>(Arithmetic) VENTURI_INLINED {
    using Bits = typename Arithmetic::Bits;
    if constexpr (is_tensor<Arithmetic>) {
#pragma unroll
      for (u32 r = 0; r < vectors_per_thread; ++r) {
        Vector row{};
#pragma unroll
        for (u32 i = 0; i < vector_bytes / sizeof(Bits); ++i) {
          row.fill(i, Arithmetic::narrow(Arithmetic::widen(tile.row[r].element<Bits>(i)) +
                                         Arithmetic::widen(other.row[r].element<Bits>(i))));
        }
        tile.row[r] = row;
      }
    }
  });
}

/// Decodes and reduces tile `index` of `count` operands.
template <bool AllSchemes>
__device__ __forceinline__ Fault reduce_tile(Team& team, const Work& work, u32 count,
                                             const Operand* operands, const u64* factors, u32 index,
                                             Tile& tile) {
  const bool reduces = work.reduces(count);
  if (!reduces && !operands[0].is_frame()) {
    tile = load_tile(team, operands[0].data, work.bytes, index);
    return Fault::none;
  }
  const bool is_pair = reduces && adds_to_buffer(work, count, operands);
  Accumulator totals;
  Fault fault = Fault::none;
#pragma unroll 1
  for (u32 i = is_pair && !operands[0].is_frame() ? 1 : 0;; ++i) {
    const Fault operand_fault =
        read_operand<AllSchemes>(team, work, Operand{operands[i]}, index, tile);
    if (fault == Fault::none) fault = operand_fault;
    if (!reduces) return fault;
    if (is_pair) {
      add_tile(work.type, tile, load_tile(team, operands[1 - i].data, work.bytes, index));
      return fault;
    }
    tile = accumulate(totals, work, i, count, factors, tile);
    if (i + 1 == count) break;
  }
  // A factor can turn the zeros beyond a short tile's end into -0 or NaN.
  truncate_tile(team, tile, bytes_in_tile(work.bytes, index));
  return fault;
}

}  // namespace venturi::codec::gpu
