// Element types and reduction operators. The values are NCCL's, and frames store them.
#pragma once

#include <array>
#include <string_view>

#include "base/portable.hpp"

namespace venturi {

// clang-format off
enum class ElementType : u8 { i8, u8, i32, u32, i64, u64, f16, f32, f64, bf16, e4m3, e5m2, i16, u16 };
// clang-format on

inline constexpr std::array<std::string_view, 14> element_type_names = {
    "i8",  "u8",  "i32",  "u32",  "i64",  "u64", "f16",
    "f32", "f64", "bf16", "e4m3", "e5m2", "i16", "u16"};

/// NCCL has no 16-bit integers, so operations lack them too. They are for the codec alone.
inline constexpr size_t operation_type_count = 12;

/// `premul_sum` multiplies each rank's input by a *factor* of that rank's. The C API makes it at
/// run time, so it has no value of NCCL's.
enum class ReduceOp : u8 { sum, prod, max, min, avg, premul_sum };

inline constexpr std::array<std::string_view, 6> reduce_op_names = {"sum", "prod", "max",
                                                                    "min", "avg",  "premulsum"};

inline std::string_view name_of(ElementType type) {
  return element_type_names.at(static_cast<size_t>(type));
}

inline std::string_view name_of(ReduceOp op) { return reduce_op_names.at(static_cast<size_t>(op)); }

VENTURI_SHARED constexpr u32 element_bytes(ElementType type) {
  switch (type) {
    case ElementType::i64:
    case ElementType::u64:
    case ElementType::f64: return 8;
    case ElementType::i32:
    case ElementType::u32:
    case ElementType::f32: return 4;
    case ElementType::i16:
    case ElementType::u16:
    case ElementType::f16:
    case ElementType::bf16: return 2;
    default: return 1;
  }
}

VENTURI_SHARED constexpr bool is_float(ElementType type) {
  return type >= ElementType::f16 && type <= ElementType::e5m2;
}

/// `bytes` is 1, 2, 4 or 8.
VENTURI_SHARED constexpr ElementType unsigned_type(u32 bytes) {
  if (bytes <= 2) return bytes == 1 ? ElementType::u8 : ElementType::u16;
  return bytes == 4 ? ElementType::u32 : ElementType::u64;
}

/// Frameworks send data of any type as these two.
VENTURI_SHARED constexpr bool is_bytes(ElementType type) {
  return type == ElementType::i8 || type == ElementType::u8;
}

}  // namespace venturi
