// What code shared by the host and the GPU needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define VENTURI_SHARED __host__ __device__ __forceinline__
/// The same for what is long and rare, and would take registers from its callers.
#define VENTURI_APART inline __host__ __device__ __noinline__
#else
#define VENTURI_SHARED inline
#define VENTURI_APART inline
#endif

namespace venturi {

using std::size_t;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

inline constexpr size_t kib = 1024;
inline constexpr size_t mib = 1024 * kib;

template <class T>
VENTURI_SHARED constexpr T ceil_div(T value, T unit) {
  return (value + unit - 1) / unit;
}

template <class T>
VENTURI_SHARED constexpr T round_up(T value, T unit) {
  return ceil_div(value, unit) * unit;
}

template <class T>
VENTURI_SHARED constexpr T least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
VENTURI_SHARED constexpr T greatest(T a, T b) {
  return a < b ? b : a;
}

/// Gives up an object that something which cannot be stopped may still use.
template <class Owner>
void leak(Owner& owner) {
  [[maybe_unused]] const auto* kept_for_ever = owner.release();
}

/// Reads a T from memory of any alignment.
template <class T>
VENTURI_SHARED T load(const void* from) {
  T value;
  memcpy(static_cast<void*>(&value), from, sizeof(T));
  return value;
}

/// Writes a T to memory of any alignment.
template <class T>
VENTURI_SHARED void store(void* to, const T& value) {
  memcpy(to, &value, sizeof(T));
}

template <class To, class From>
VENTURI_SHARED To same_bits(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return load<To>(static_cast<const void*>(&value));
}

}  // namespace venturi
