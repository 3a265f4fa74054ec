// The buffers of an MPI call, which may be on a GPU.
#pragma once

#include <mpi.h>

#include <span>
#include <vector>

#include "base/device.hpp"

namespace venturi::dropin {

struct MpiBuffer {
  const void* start = nullptr;
  MPI_Count count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  int blocks = 0;  ///< How many times `count` it has. 0 if this rank does not use it.

  [[nodiscard]] bool is_used() const { return blocks > 0 && start != MPI_IN_PLACE; }

  /// Whether MPI would take its count and type.
  [[nodiscard]] bool is_valid() const;

  /// Those of one block's data.
  [[nodiscard]] u64 block_bytes() const;

  /// From the lowest byte of its data to the highest.
  [[nodiscard]] std::span<u8> extent() const;

  /// It never starts CUDA in a program that has not.
  [[nodiscard]] Location location() const;
};

/// It does not start CUDA.
bool machine_has_gpu();

/// Whether the program could have a buffer that MPI cannot address.
bool may_need_host_copies();

/// Stands in for a buffer in device memory. For any other it is that buffer.
class HostCopy {
 public:
  explicit HostCopy(const MpiBuffer& buffer);

  [[nodiscard]] void* start() const { return start_; }
  void write_back() const;

 private:
  void* start_;
  int device_ = no_device;
  std::span<u8> original_;
  std::vector<u8> copy_;
};

}  // namespace venturi::dropin
