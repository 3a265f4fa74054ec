// Whether the program's MPI takes device memory.
#pragma once

namespace venturi::dropin {

/// An MPI's ways of telling. A function that it lacks is null.
struct CudaQueries {
  int (*gpu_support)(int kind, int* supported) = nullptr;  ///< MPIX_GPU_query_support
  int (*cuda_support)() = nullptr;                         ///< MPIX_Query_cuda_support
  /// Whether the support needs a switch that is off, and that the second function ignores.
  bool is_switched_off = false;
};

/// An MPI that cannot tell counts as one that does, so it gets what the program gave it.
bool takes_device_memory(const CudaQueries& queries);

/// Of the MPI that is running.
bool mpi_is_cuda_aware();

}  // namespace venturi::dropin
