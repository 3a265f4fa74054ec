// Large bf16 matrix products by cuBLAS, which stand for a program's own work on the GPU.
#pragma once

#include <functional>

#include "base/portable.hpp"

namespace venturi::bench {

/// Runs products on the current device for as long as `meanwhile` takes, and returns their TFLOP/s.
/// cuBLAS plans for `spared_sms` fewer SMs than the GPU has.
double matmul_tflops_during(size_t spared_sms, const std::function<void()>& meanwhile);

}  // namespace venturi::bench
