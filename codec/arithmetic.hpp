// The arithmetic of reductions, shared so that the CPU and the GPU give the same bits.
// docs/numerics.md states the results.
#pragma once

#include <type_traits>

#include "base/element_type.hpp"
#include "base/portable.hpp"

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace venturi::codec {

// Each Arithmetic has the Bits of a stored element, the Wide type in which it accumulates, and
// widen() and narrow() between them. narrow() turns every NaN into all ones with a clear sign,
// because processors disagree about which payload survives an operation.

template <class Real>
VENTURI_SHARED bool is_nan(Real value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

/// Integers, f32 and f64, which accumulate in their own type.
template <class Value, class BitsType>
struct NativeArithmetic {
  using Bits = BitsType;
  using Wide = Value;

  static VENTURI_SHARED Wide widen(Bits bits) { return same_bits<Wide>(bits); }

  static VENTURI_SHARED Bits narrow(Wide value) {
    if constexpr (std::is_floating_point_v<Wide>) {
      if (is_nan(value)) return ~Bits{0} >> 1;
    }
    return same_bits<Bits>(value);
  }
};

struct Bfloat16Arithmetic {
  using Bits = u16;
  using Wide = float;

  static VENTURI_SHARED float widen(u16 bits) { return same_bits<float>(u32{bits} << 16); }

  static VENTURI_SHARED u16 narrow(float value) {
#ifdef __CUDA_ARCH__
    return __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
    const auto bits = same_bits<u32>(value);
    const u32 nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
    return static_cast<u16>(is_nan(value) ? 0x7FFF : nearest_even);
#endif
  }
};

/// f16 and the 8-bit floats. `LargestFinite` is a magnitude's bits; `Infinity` is 0 if there is
/// none.
template <class BitsType, u32 MantissaBits, u32 LargestFinite, u32 Infinity>
struct SmallFloatArithmetic {
  using Bits = BitsType;
  using Wide = float;
  static constexpr u32 sign_shift = 8 * sizeof(Bits) - 1;
  static constexpr u32 magnitude_mask = (1U << sign_shift) - 1;
  static constexpr u32 bias = (1U << (sign_shift - MantissaBits - 1)) - 1;
  static constexpr u32 dropped_bits = 23 - MantissaBits;
  static constexpr u32 rebias = (127 - bias) << 23;
  static constexpr u32 smallest_normal = rebias + (1U << 23);
  static constexpr u32 f32_infinity = 0x7F800000;
  /// The f32 whose last mantissa bit is worth one subnormal step of this type.
  static constexpr u32 subnormal_anchor = smallest_normal + (dropped_bits << 23);
  /// 8-bit sums saturate, as NCCL's do.
  static constexpr u32 overflow = sizeof(Bits) == 1 ? LargestFinite : Infinity;

  static VENTURI_SHARED float widen(Bits bits) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Bits) == 2) return __half2float(__ushort_as_half(bits));
#endif
    const u32 magnitude = bits & magnitude_mask;
    u32 wide = (magnitude << dropped_bits) + rebias;
    if (magnitude >> MantissaBits == 0) {
      wide = same_bits<u32>(same_bits<float>(subnormal_anchor + magnitude) -
                            same_bits<float>(subnormal_anchor));
    }
    if (magnitude > LargestFinite) wide = magnitude == Infinity ? f32_infinity : 0x7FFFFFFF;
    return same_bits<float>(wide | u32{bits} >> sign_shift << 31);
  }

  static VENTURI_SHARED Bits narrow(float value) {
    if (is_nan(value)) return magnitude_mask;
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Bits) == 2) return __half_as_ushort(__float2half_rn(value));
#endif
    const u32 wide = same_bits<u32>(value) & 0x7FFFFFFF;
    const u32 below_half = (1U << (dropped_bits - 1)) - 1;
    u32 magnitude = (wide - rebias + below_half + ((wide >> dropped_bits) & 1)) >> dropped_bits;
    if (wide < smallest_normal) {
      magnitude = same_bits<u32>(same_bits<float>(wide) + same_bits<float>(subnormal_anchor)) -
                  subnormal_anchor;
    }
    if (magnitude > LargestFinite) {
      magnitude = Infinity != 0 && wide == f32_infinity ? Infinity : overflow;
    }
    return static_cast<Bits>(magnitude | same_bits<u32>(value) >> 31 << sign_shift);
  }
};

/// Calls `visit` with the Arithmetic of `type`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
VENTURI_SHARED void with_arithmetic(ElementType type, Visitor&& visit) {
  switch (type) {
    case ElementType::i8: return visit(NativeArithmetic<std::int8_t, u8>{});
    case ElementType::u8: return visit(NativeArithmetic<u8, u8>{});
    case ElementType::i32: return visit(NativeArithmetic<std::int32_t, u32>{});
    case ElementType::u32: return visit(NativeArithmetic<u32, u32>{});
    case ElementType::i64: return visit(NativeArithmetic<std::int64_t, u64>{});
    case ElementType::u64: return visit(NativeArithmetic<u64, u64>{});
    case ElementType::f32: return visit(NativeArithmetic<float, u32>{});
    case ElementType::f64: return visit(NativeArithmetic<double, u64>{});
    case ElementType::bf16: return visit(Bfloat16Arithmetic{});
    case ElementType::f16: return visit(SmallFloatArithmetic<u16, 10, 0x7BFF, 0x7C00>{});
    case ElementType::e4m3: return visit(SmallFloatArithmetic<u8, 3, 0x7E, 0>{});
    case ElementType::e5m2: return visit(SmallFloatArithmetic<u8, 2, 0x7B, 0x7C>{});
    case ElementType::i16:
    case ElementType::u16: return;  // No operation has them.
  }
}

template <ReduceOp Op>
using OpTag = std::integral_constant<ReduceOp, Op>;

/// Calls `visit` with the tag of the operator that combines two operands: `sum` for `avg` and
/// `premul_sum`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
VENTURI_SHARED void with_combiner(ReduceOp op, Visitor&& visit) {
  switch (op) {
    case ReduceOp::prod: return visit(OpTag<ReduceOp::prod>{});
    case ReduceOp::max: return visit(OpTag<ReduceOp::max>{});
    case ReduceOp::min: return visit(OpTag<ReduceOp::min>{});
    default: return visit(OpTag<ReduceOp::sum>{});
  }
}

/// Whether `a` is below `b`, with -0 below +0.
template <class Wide>
VENTURI_SHARED bool precedes(Wide a, Wide b) {
  if constexpr (std::is_floating_point_v<Wide>) {
    using Signed = std::conditional_t<sizeof(Wide) == 4, std::int32_t, std::int64_t>;
    if (a == b) return same_bits<Signed>(a) < same_bits<Signed>(b);
  }
  return a < b;
}

template <ReduceOp Op, class Wide>
VENTURI_SHARED Wide combine(Wide total, Wide operand) {
  if constexpr (Op == ReduceOp::max || Op == ReduceOp::min) {
    if constexpr (std::is_floating_point_v<Wide>) {
      if (is_nan(total)) return operand;
    }
    const bool better = Op == ReduceOp::max ? precedes(total, operand) : precedes(operand, total);
    return better ? operand : total;
  } else if constexpr (std::is_floating_point_v<Wide>) {
    return Op == ReduceOp::sum ? total + operand : total * operand;
  } else {
    using Wrapping = std::conditional_t<sizeof(Wide) == 8, u64, u32>;
    const auto a = static_cast<Wrapping>(static_cast<std::make_unsigned_t<Wide>>(total));
    const auto b = static_cast<Wrapping>(static_cast<std::make_unsigned_t<Wide>>(operand));
    return static_cast<Wide>(Op == ReduceOp::sum ? a + b : a * b);
  }
}

/// An operand of `premul_sum`. `factor` has an element's bits.
template <class Arithmetic>
VENTURI_SHARED typename Arithmetic::Wide multiplied(typename Arithmetic::Wide operand, u64 factor) {
  const auto bits = static_cast<typename Arithmetic::Bits>(factor);
  return combine<ReduceOp::prod>(operand, Arithmetic::widen(bits));
}

/// The total to which adding any operand gives that operand, -0 included.
template <class Wide>
VENTURI_SHARED Wide empty_sum() {
  return static_cast<Wide>(-0.0);
}

/// The division of `avg`. Integers round toward zero.
template <class Wide>
VENTURI_SHARED Wide divided(Wide total, u32 divisor) {
  if constexpr (sizeof(Wide) == 1) {
    return static_cast<Wide>(total / static_cast<int>(divisor));
  } else {
    return total / static_cast<Wide>(divisor);
  }
}

}  // namespace venturi::codec
