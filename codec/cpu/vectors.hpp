// Chooses at run time between code for AVX2 and code for any processor.
#pragma once

#include <atomic>

#ifdef __x86_64__
#define VENTURI_AVX2 gnu::target("avx2,bmi,bmi2,lzcnt,popcnt")
#endif

namespace venturi::codec::cpu {

/// Whether code for AVX2 is used. Tests clear it, to compare the two.
inline std::atomic<bool>& uses_avx2() {
#ifdef VENTURI_AVX2
  static std::atomic<bool> uses = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
  static std::atomic<bool> uses = false;
#endif
  return uses;
}

#ifdef VENTURI_AVX2
template <class Body>
[[VENTURI_AVX2, gnu::flatten]] auto compiled_for_avx2(Body& body) {
  return body();
}
#endif

/// Calls `body`, which the compiler has vectorised as far as this processor allows.
template <class Body>
auto vectorised(Body body) {
#ifdef VENTURI_AVX2
  if (uses_avx2()) return compiled_for_avx2(body);
#endif
  return body();
}

}  // namespace venturi::codec::cpu
