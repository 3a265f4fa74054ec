// The buffers of an MPI call, which may be on a GPU.
#pragma once

#include <mpi.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/device.hpp"

namespace venturi::dropin {

/// An array of the program's: of ints, or in a function for large counts of 64-bit numbers.
class MpiNumbers {
 public:
  template <class Number>
  MpiNumbers(const Number* numbers)  // NOLINT(google-explicit-constructor)
      : numbers_(numbers), is_wide_(sizeof(Number) == sizeof(std::int64_t)) {}

  [[nodiscard]] bool is_null() const { return numbers_ == nullptr; }
  [[nodiscard]] std::int64_t operator[](int index) const;

 private:
  const void* numbers_;
  bool is_wide_;
};

/// The blocks of a buffer that has a count for each rank.
struct MpiParts {
  MpiNumbers counts;
  std::optional<MpiNumbers> displacements;   ///< Without them, the blocks follow each other.
  std::optional<const MPI_Datatype*> types;  ///< With them, displacements are in bytes.
};

struct MpiBuffer {
  const void* start = nullptr;
  MPI_Count count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  /// How many times `count` it has, or 0 if this rank does not use it. An int would leave padding,
  /// whose clearing makes each load of `parts` wait for the store buffer.
  MPI_Count blocks = 0;
  const MpiParts* parts = nullptr;  ///< If set, it takes the place of `count`.

  [[nodiscard]] bool is_used() const { return blocks > 0 && start != MPI_IN_PLACE; }

  /// Whether MPI would take its count and type.
  [[nodiscard]] bool is_valid() const;

  /// Whether all its counts are 0, so that nothing else of it need be valid.
  [[nodiscard]] bool is_empty() const;

  /// Those of one block's data.
  [[nodiscard]] u64 block_bytes(int block = 0) const;

  /// Those of all blocks' data.
  [[nodiscard]] u64 bytes() const;

  /// Each block as a buffer of its own.
  [[nodiscard]] std::vector<MpiBuffer> split() const;

  /// From the lowest byte of its data to the highest.
  [[nodiscard]] std::span<u8> extent() const;

  /// It never starts CUDA in a program that has not.
  [[nodiscard]] Location location() const;
};

/// It does not start CUDA.
bool machine_has_gpu();

/// Whether the machine has a GPU whose memory MPI cannot address.
bool mpi_misses_gpu();

/// Whether the program could have a buffer that MPI cannot address.
bool may_need_host_copies();

/// Whether it is such a buffer.
bool needs_host_copy(const MpiBuffer& buffer);

/// Stands in for a buffer in device memory. For any other it is that buffer. What lies between a
/// buffer's parts is neither read nor written.
class HostCopy {
 public:
  explicit HostCopy(const MpiBuffer& buffer);

  [[nodiscard]] void* start() const { return start_; }
  void write_back() const;

 private:
  [[nodiscard]] u8* copy_of(const void* original) const;

  void* start_;
  int device_ = no_device;
  const u8* lowest_ = nullptr;
  std::vector<std::span<u8>> originals_;
  std::unique_ptr<u8[]> copy_;
};

}  // namespace venturi::dropin
