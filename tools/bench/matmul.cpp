#include "tools/bench/matmul.hpp"

#include "base/error.hpp"

#if VENTURI_WITH_CUDA && __has_include(<cublas_v2.h>)
#include <cublas_v2.h>

#include <atomic>
#include <future>

#include "base/cuda.hpp"
#include "base/device.hpp"
#include "base/shared_library.hpp"
#include "base/waiting.hpp"
#include "tools/support/buffer.hpp"
#include "tools/support/generate.hpp"

namespace venturi::bench {
namespace {

struct Cublas {
  // The header overloads this one for C++, so its type is spelled out.
  using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*,
                              cudaDataType, int, const void*, void*, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);

  std::string name = concat("libcublas.so.", CUBLAS_VER_MAJOR);
  SharedLibrary library{name.c_str()};
  VENTURI_IMPORT(cublasCreate_v2);
  VENTURI_IMPORT(cublasDestroy_v2);
  VENTURI_IMPORT(cublasSetSmCountTarget);
  VENTURI_IMPORT(cublasSetStream_v2);
  Gemm* const gemm = library.find<Gemm>("cublasGemmEx");
};

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(Status::cuda_error, "cuBLAS failed with status ", status);
}

class Products {
 public:
  explicit Products(size_t spared_sms) {
    cublasHandle_t handle = nullptr;
    check(cublas_.cublasCreate_v2(&handle));
    handle_.reset(handle);
    check(cublas_.cublasSetStream_v2(handle, stream_.get()));
    const size_t sms = multiprocessor_count(find_devices().current);
    if (spared_sms > 0)
      check(cublas_.cublasSetSmCountTarget(handle, static_cast<int>(sms - spared_sms)));
    matrices_.repeat(support::tensor_like(ElementType::bf16, 1000003, 1), matrices_.size());
  }

  /// Returns the floating-point operations done.
  double run_batch() {
    constexpr int batch = 8;
    const float one = 1;
    const float zero = 0;
    u8* data = matrices_.data();
    for (int product = 0; product < batch; ++product) {
      check(cublas_.gemm(handle_.get(), CUBLAS_OP_T, CUBLAS_OP_N, side, side, side, &one, data,
                         CUDA_R_16BF, side, data + matrix_bytes, CUDA_R_16BF, side, &zero,
                         data + 2 * matrix_bytes, CUDA_R_16BF, side, CUBLAS_COMPUTE_32F,
                         CUBLAS_GEMM_DEFAULT));
    }
    VENTURI_CUDA(cudaStreamSynchronize(stream_.get()));
    return 2.0 * side * side * side * batch;
  }

 private:
  static constexpr int side = 8192;
  static constexpr size_t matrix_bytes = size_t{2} * side * side;

  Cublas cublas_;
  Stream stream_ = make_stream(StreamPriority::usual);
  std::unique_ptr<cublasContext, cublasStatus_t (*)(cublasHandle_t)> handle_{
      nullptr, cublas_.cublasDestroy_v2};
  support::Buffer matrices_{MemorySpace::device, 3 * matrix_bytes};
};

}  // namespace

double matmul_tflops_during(size_t spared_sms, const std::function<void()>& meanwhile) {
  Products products(spared_sms);
  // Until the clocks have settled under the load.
  for (const Deadline warm_up(0.5); !warm_up.expired();) products.run_batch();
  std::atomic<bool> stop = false;
  auto rate = std::async(std::launch::async, [&, device = find_devices().current] {
    const DeviceScope scope(device);
    const Deadline stopwatch(0);
    double operations = products.run_batch();
    while (!stop) operations += products.run_batch();
    return operations / stopwatch.elapsed_seconds() / 1e12;
  });
  {
    const std::shared_ptr<void> stopper(nullptr, [&](void*) { stop = true; });
    meanwhile();
  }
  return rate.get();
}

}  // namespace venturi::bench
#else
namespace venturi::bench {

double matmul_tflops_during(size_t /*spared_sms*/, const std::function<void()>& /*meanwhile*/) {
  throw Error(Status::invalid_usage, "--beside-matmul: this build did not find cuBLAS's header");
}

}  // namespace venturi::bench
#endif
