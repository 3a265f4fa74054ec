// Turns a vector of floats into its fields, and moves fields to and from planes in shared memory.
//
// A *quad* is one field of four neighbouring elements, a byte each, in one word. A vector of f64
// has only two elements, and leaves the upper half of its quads zero.
#pragma once

#include "codec/bit_fields.hpp"
#include "codec/float_fields.hpp"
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
  __device__ static VectorFields split(const Vector& vector, u32 valid) {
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
      Fields::split(byte, fields.quad[q]);
      if constexpr (std::is_same_v<Fields, FloatFields<u16, SingleHead>>) {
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
  __device__ void store_plane(u32 field, u32 width, u8* plane, u32 first) const {
    if (Fields::max_width(field) == 8 && width == 8) return store_bytes(field, plane, first);
    if (width == 0) return;
#pragma unroll
    for (u32 q = 0; q < quads; ++q) {
      const u32 position = (first + 4 * q) * width;
      const u64 bits = u64{squeeze_quad(quad[q][field], width)} << (position % 32);
      u32* word = &as<u32>(plane) + position / 32;
      // Skipping zeros also keeps a short last vector inside the plane.
      if (static_cast<u32>(bits) != 0) atomicOr(word, static_cast<u32>(bits));
      if (bits >> 32 != 0) atomicOr(word + 1, static_cast<u32>(bits >> 32));
    }
  }

  __device__ void load_plane(u32 field, u32 width, const u8* plane, u32 first) {
    if (Fields::max_width(field) == 8 && width == 8) return load_bytes(field, plane, first);
#pragma unroll
    for (u32 q = 0; q < quads; ++q) {
      quad[q][field] = width == 0 ? 0 : spread_quad(bits_at(plane, (first + 4 * q) * width), width);
    }
  }
};

}  // namespace venturi::codec::gpu
