// How each float type is cut into byte-sized fields.
//
// An element's most significant one or two bytes, its *head*, split into a *symbol*, which holds
// the exponent and is coded by frequency, and a *rest*, which holds the sign above the head's
// mantissa bits. The bytes below the head and the rest are the *planes*, stored at fixed widths.
//
// The functions treat each byte of a Word as another element: the CPU passes u8, the GPU u32.
#pragma once

#include <type_traits>

#include "base/element_type.hpp"
#include "base/portable.hpp"

namespace venturi::codec {

template <class Word>
VENTURI_SHARED constexpr Word each_byte(u32 byte) {
  return static_cast<Word>(byte * 0x01010101U);
}

/// `(word << Shift) & Mask` in each byte. A negative Shift goes right.
template <int Shift, u32 Mask, class Word>
VENTURI_SHARED constexpr Word moved(Word word) {
  if constexpr (Shift >= 0) {
    return static_cast<Word>((word << Shift) & each_byte<Word>(Mask));
  } else {
    return static_cast<Word>((word >> -Shift) & each_byte<Word>(Mask));
  }
}

/// The bits of `ones` where `mask` has them, and those of `zeros` elsewhere.
template <class Word>
VENTURI_SHARED Word pick_bits(u32 ones, u32 zeros, Word mask) {
#ifdef __CUDA_ARCH__
  // With a constant mask, the compiler would take two instructions.
  u32 result;
  asm("lop3.b32 %0, %1, %2, %3, 0xE4;" : "=r"(result) : "r"(ones), "r"(zeros), "r"(u32{mask}));
  return static_cast<Word>(result);
#else
  return static_cast<Word>((ones & mask) | (zeros & ~u32{mask}));
#endif
}

/// A head of one byte: the sign, the exponent and `MantissaBits`.
template <int MantissaBits>
struct NarrowHead {
  static constexpr u32 bytes = 1;
  static constexpr u32 rest_bits = MantissaBits + 1;
  static constexpr u32 mantissa_mask = (1U << MantissaBits) - 1;

  template <class Word>
  static VENTURI_SHARED void split(const Word* head, Word& symbol, Word& rest) {
    symbol = moved<-MantissaBits, (0x7F >> MantissaBits)>(head[0]);
    rest = moved<MantissaBits - 7, mantissa_mask + 1>(head[0]) | moved<0, mantissa_mask>(head[0]);
  }

  template <class Word>
  static VENTURI_SHARED void join(Word symbol, Word rest, Word* head) {
    const Word magnitude = pick_bits(rest, symbol << MantissaBits, each_byte<Word>(mantissa_mask));
    head[0] = pick_bits(rest << (7 - MantissaBits), magnitude, each_byte<Word>(0x80));
  }
};

/// The head of bf16 and f32: the sign, 8 exponent bits and 7 of the mantissa.
struct SingleHead {
  static constexpr u32 bytes = 2;
  static constexpr u32 rest_bits = 8;

  template <class Word>
  static VENTURI_SHARED void split(const Word* head, Word& symbol, Word& rest) {
    symbol = pick_bits(head[0] >> 7, head[1] << 1, each_byte<Word>(0x01));
    rest = pick_bits(head[1], head[0], each_byte<Word>(0x80));
  }

  template <class Word>
  static VENTURI_SHARED void join(Word symbol, Word rest, Word* head) {
    head[1] = pick_bits(rest, symbol >> 1, each_byte<Word>(0x80));
    head[0] = pick_bits(symbol << 7, rest, each_byte<Word>(0x80));
  }
};

/// The head of f64: the sign, 11 exponent bits and 4 of the mantissa. The symbol is the exponent's
/// low byte. Its top bit predicts the three above it for magnitudes in the range of f32, so the
/// rest keeps only their difference from that, in its top bits, where a narrow plane drops them.
struct DoubleHead {
  static constexpr u32 bytes = 2;
  static constexpr u32 rest_bits = 8;

  template <class Word>
  static VENTURI_SHARED Word predicted(Word symbol) {
    return static_cast<Word>(each_byte<Word>(0x40) - moved<-3, 0x10>(symbol));
  }

  template <class Word>
  static VENTURI_SHARED void split(const Word* head, Word& symbol, Word& rest) {
    symbol = moved<4, 0xF0>(head[1]) | moved<-4, 0x0F>(head[0]);
    const Word surprise = head[1] ^ predicted(symbol);
    rest = moved<2, 0xC0>(surprise) | moved<-1, 0x20>(surprise) | moved<-3, 0x10>(head[1]) |
           moved<0, 0x0F>(head[0]);
  }

  template <class Word>
  static VENTURI_SHARED void join(Word symbol, Word rest, Word* head) {
    const Word surprise = moved<-2, 0x30>(rest) | moved<1, 0x40>(rest);
    head[1] = moved<3, 0x80>(rest) | (surprise ^ predicted(symbol)) | moved<-4, 0x0F>(symbol);
    head[0] = moved<4, 0xF0>(symbol) | moved<0, 0x0F>(rest);
  }
};

/// An integer byte, such as a quantised weight. Its rest is the low bits of `mask`, and its symbol
/// the byte without those, so that a decoder need not know the mask. That is rotated, which puts
/// the symbols side by side, and so in different banks of a GPU's shared memory.
struct ByteHead {
  static constexpr u32 bytes = 1;
  static constexpr u32 rest_bits = 5;

  template <class Word>
  static VENTURI_SHARED void split(const Word* head, Word& symbol, Word& rest, Word mask) {
    const auto high = static_cast<Word>(head[0] & ~mask);
    symbol = pick_bits(high >> 3, high << 5, each_byte<Word>(0x1F));
    rest = head[0] & mask;
  }

  template <class Word>
  static VENTURI_SHARED void join(Word symbol, Word rest, Word* head) {
    head[0] = pick_bits(symbol << 3, symbol >> 5, each_byte<Word>(0xF8)) | rest;
  }
};

template <class BitsType, class HeadType>
struct FloatFields {
  using Head = HeadType;
  using Bits = BitsType;
  static constexpr u32 bytes = sizeof(Bits);
  static constexpr u32 low_bytes = bytes - Head::bytes;
  static constexpr u32 planes = low_bytes + 1;
  /// A field's index is its plane's, and the symbol comes last.
  static constexpr u32 symbol_field = planes;
  static constexpr u32 fields = planes + 1;
  static constexpr bool is_integer = std::is_same_v<Head, ByteHead>;

  static VENTURI_SHARED constexpr u32 max_width(u32 plane) {
    return plane == low_bytes ? Head::rest_bits : 8;
  }

  /// `element` is `bytes` words, least significant first, and `field` is `fields` words. Only a
  /// ByteHead has a `mask`.
  template <class Word>
  static VENTURI_SHARED void split(const Word* element, Word* field, [[maybe_unused]] Word mask) {
    for (u32 low = 0; low != low_bytes; ++low) field[low] = element[low];
    if constexpr (is_integer) {
      Head::split(element, field[symbol_field], field[0], mask);
    } else {
      Head::split(element + low_bytes, field[symbol_field], field[low_bytes]);
    }
  }

  template <class Word>
  static VENTURI_SHARED void join(const Word* field, Word* element) {
    for (u32 low = 0; low != low_bytes; ++low) element[low] = field[low];
    Head::join(field[symbol_field], field[low_bytes], element + low_bytes);
  }
};

using Bf16Fields = FloatFields<u16, SingleHead>;
using F16Fields = FloatFields<u16, NarrowHead<2>>;
using ByteFields = FloatFields<u8, ByteHead>;

/// Calls `visit` with the FloatFields of `type`, which must be a float type.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
VENTURI_SHARED constexpr auto with_float_fields(ElementType type, Visitor&& visit) {
  switch (type) {
    case ElementType::bf16: return visit(Bf16Fields{});
    case ElementType::f32: return visit(FloatFields<u32, SingleHead>{});
    case ElementType::f16: return visit(F16Fields{});
    case ElementType::f64: return visit(FloatFields<u64, DoubleHead>{});
    case ElementType::e4m3: return visit(FloatFields<u8, NarrowHead<3>>{});
    default: return visit(FloatFields<u8, NarrowHead<2>>{});
  }
}

/// The same for i8 too.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Visitor>
VENTURI_SHARED constexpr auto with_fields(ElementType type, Visitor&& visit) {
  return type != ElementType::i8 ? with_float_fields(type, visit) : visit(ByteFields{});
}

}  // namespace venturi::codec
