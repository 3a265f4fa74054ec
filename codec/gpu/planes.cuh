// Turns a vector of floats into its fields, and moves fields to and from planes in shared memory.
//
// A *quad* is one field of four neighbouring elements, a byte each, in one word. A vector of f64
// has only two elements, and leaves the upper half of its quads zero.
#pragma once

#include "codec/float_fields.hpp"
#include "codec/float_layout.hpp"
#include "codec/gpu/bit_fields.cuh"
#include "codec/gpu/tile.cuh"

namespace venturi::codec::gpu {

/// Swaps the rows and columns of 4 by 4 bytes.
__device__ __forceinline__ void transpose_bytes(const u32* in, u32* out) {
  const u32 low01 = __byte_perm(in[0], in[1], 0x5140);
  const u32 high01 = __byte_perm(in[0], in[1], 0x7362);
  const u32 low23 = __byte_perm(in[2], in[3], 0x5140);
  const u32 high23 = __byte_perm(in[2], in[3], 0x7362);
  out[0] = __byte_perm(low01, low23, 0x5410);
  out[1] = __byte_perm(low01, low23, 0x7632);
  out[2] = __byte_perm(high01, high23, 0x5410);
  out[3] = __byte_perm(high01, high23, 0x7632);
}

template <class Fields>
struct VectorFields {
  static constexpr u32 elements = vector_bytes / Fields::bytes;
  static constexpr u32 quads = ceil_div(elements, 4U);

  u32 quad[quads][Fields::fields];

  /// `valid` counts the elements from the vector's first to the tile's end, and is at least 1.
  __device__ static VectorFields split(const Vector& vector, u32 valid, u32 byte_mask) {
    VectorFields fields;
#pragma unroll
    for (u32 q = 0; q < quads; ++q) {
      u32 byte[Fields::bytes];
      if constexpr (Fields::bytes == 1) {
        byte[0] = vector.word[q];
      } else if constexpr (Fields::bytes == 2) {
        byte[0] = __byte_perm(vector.word[2 * q], vector.word[2 * q + 1], 0x6420);
        byte[1] = __byte_perm(vector.word[2 * q], vector.word[2 * q + 1], 0x7531);
      } else if constexpr (Fields::bytes == 4) {
        transpose_bytes(vector.word, byte);
      } else {
#pragma unroll
        for (u32 b = 0; b < 8; ++b) {
          byte[b] =
              __byte_perm(vector.word[b / 4], vector.word[2 + b / 4], 0x40 + b % 4 * 0x11) & 0xFFFF;
        }
      }
      Fields::split(byte, fields.quad[q], byte_mask);
      if constexpr (std::is_same_v<Fields, Bf16Fields>) {
        // The same in half the instructions: twice a bf16 has its exponent as its upper byte.
        fields.quad[q][Fields::symbol_field] =
            __byte_perm(2 * vector.word[2 * q], 2 * vector.word[2 * q + 1], 0x7531);
      }
    }
    // Only in f64 does a zero, and so an element that is not there, have a rest that is not zero.
    if constexpr (Fields::bytes == 8) {
      fields.quad[0][Fields::low_bytes] &= valid > 1 ? 0xFFFF : 0xFF;
    }
    return fields;
  }

  __device__ Vector join() const {
    Vector vector;
#pragma unroll
    for (u32 q = 0; q < quads; ++q) {
      u32 byte[Fields::bytes];
      Fields::join(quad[q], byte);
      if constexpr (Fields::bytes == 1) {
        vector.word[q] = byte[0];
      } else if constexpr (Fields::bytes == 2) {
        vector.word[2 * q] = __byte_perm(byte[0], byte[1], 0x5140);
        vector.word[2 * q + 1] = __byte_perm(byte[0], byte[1], 0x7362);
      } else if constexpr (Fields::bytes == 4) {
        transpose_bytes(byte, vector.word);
      } else {
#pragma unroll
        for (u32 half = 0; half < 2; ++half) {
          const u32 low = __byte_perm(byte[4 * half], byte[4 * half + 1], 0x5140);
          const u32 high = __byte_perm(byte[4 * half + 2], byte[4 * half + 3], 0x5140);
          vector.word[half] = __byte_perm(low, high, 0x5410);
          vector.word[2 + half] = __byte_perm(low, high, 0x7632);
        }
      }
    }
    return vector;
  }

  /// Stores a field at a byte an element. `first` is the number of the vector's first element.
  __device__ void store_bytes(u32 field, u8* column, u32 first) const {
    if constexpr (elements == 2) {
      as<u16>(column + first) = static_cast<u16>(quad[0][field]);
    } else if constexpr (elements == 4) {
      as<u32>(column + first) = quad[0][field];
    } else if constexpr (elements == 8) {
      as<uint2>(column + first) = {quad[0][field], quad[1][field]};
    } else {
      as<uint4>(column + first) = {quad[0][field], quad[1][field], quad[2][field], quad[3][field]};
    }
  }

  __device__ void load_bytes(u32 field, const u8* column, u32 first) {
    Vector bytes{};
    if constexpr (elements == 2) {
      bytes.word[0] = as<u16>(column + first);
    } else if constexpr (elements == 4) {
      bytes.word[0] = as<u32>(column + first);
    } else if constexpr (elements == 8) {
      const uint2 pair = as<uint2>(column + first);
      bytes = {{pair.x, pair.y}};
    } else {
      bytes = Vector::from(as<uint4>(column + first));
    }
#pragma unroll
    for (u32 q = 0; q < quads; ++q) quad[q][field] = bytes.word[q];
  }

  /// Writes a field into a plane that is all zeros so far.
  __device__ void store_plane(u32 field, const FloatHeader& header, u8* plane, u32 first) {
    const u32 width = header.width(field);
    if (Fields::max_width(field) == 8 && width == 8) return store_bytes(field, plane, first);
    if (width == 0) return;
#pragma unroll
    for (u32 q = 0; q < quads; ++q) quad[q][field] >>= header.shift_of(field);
    if constexpr (quads > 1) {
      if (width == 4) return store_nibbles(field, plane + first / 2);
    }
#pragma unroll
    for (u32 q = 0; q < quads; ++q) {
      const u32 position = (first + 4 * q) * width;
      const u32 bits = squeeze_quad(quad[q][field], width);
      u32* word = &as<u32>(plane) + position / 32;
      set_bits(word, __funnelshift_l(0, bits, position));
      set_bits(word + 1, __funnelshift_l(bits, 0, position));
    }
  }

  __device__ void load_plane(u32 field, const FloatHeader& header, const u8* plane, u32 first) {
    const u32 width = header.width(field);
    if (Fields::max_width(field) == 8 && width == 8) return load_bytes(field, plane, first);
    if constexpr (quads > 1) {
      if (width == 4 && header.shift == 0) return load_nibbles(field, plane + first / 2);
    }
    u32 bits = 0;
#pragma unroll
    for (u32 q = 0; q < quads; ++q) {
      // Two quads of a narrow field are in one word.
      const bool is_loaded = q % 2 == 1 && Fields::max_width(field) <= 4;
      if (width != 0)
        bits = is_loaded ? bits >> (4 * width) : bits_at(plane, (first + 4 * q) * width);
      quad[q][field] = width == 0 ? 0 : spread_quad(bits, width) << header.shift_of(field);
    }
  }

 private:
  // Like the above for the rests of e4m3, which have the least time to spare.

  __device__ void store_nibbles(u32 field, u8* to) const {
#pragma unroll
    for (u32 q = 0; q < quads; q += 2) {
      const u32 low = quad[q][field];
      const u32 high = quad[q + 1][field];
      as<u32>(to + 2 * q) = __byte_perm(low + (low >> 4), high + (high >> 4), 0x6420);
    }
  }

  __device__ void load_nibbles(u32 field, const u8* from) {
#pragma unroll
    for (u32 q = 0; q < quads; q += 2) {
      // NarrowHead::join() ignores the bits above a rest.
      const u32 mask = Fields::max_width(field) == 4 ? ~0U : 0x0F0F0F0F;
      const u32 word = as<u32>(from + 2 * q);
      quad[q][field] = __byte_perm(word, word >> 4, 0x5140) & mask;
      quad[q + 1][field] = __byte_perm(word, word >> 4, 0x7362) & mask;
    }
  }
};

}  // namespace venturi::codec::gpu
