// A plain NCCL program. With TEST_MEMORY=host its NCCL is the mock.
#pragma once

#include <nccl.h>

#include "base/cuda.hpp"
#include "tests/dropin/counted.hpp"
#include "tests/ranks/trial.hpp"

/// Checks a call, which may still be in progress.
#define CHECK_NCCL(call) CHECK(::venturi::test::nccl_error(call) == "")

namespace venturi::test {

/// What the tests send, unless they are about types.
inline constexpr ElementType type = ElementType::f32;

/// Elements of f32 that no link takes for a small message.
inline constexpr size_t large = 270001;

std::string nccl_error(ncclResult_t result);

/// Collective.
ncclUniqueId shared_id();

ncclConfig_t config_that(bool blocks);

/// Polls while the communicator is in progress.
ncclResult_t await(ncclComm_t comm);

inline void synchronize(const Stream& stream) { VENTURI_CUDA(cudaStreamSynchronize(stream.get())); }

class NcclWorld : public Seat {
 public:
  explicit NcclWorld(bool blocks = true);
  explicit NcclWorld(ncclComm_t adopted, MPI_Comm same_ranks = MPI_COMM_WORLD)
      : Seat(same_ranks), comm(adopted) {}
  ~NcclWorld();
  NcclWorld(const NcclWorld&) = delete;
  NcclWorld& operator=(const NcclWorld&) = delete;

  /// It is never destroyed, as many programs' are not.
  static const NcclWorld& shared();

  /// An operator that it makes is gone before the group ends.
  void submit(const Trial& trial, cudaStream_t stream = nullptr) const;

  /// A large allreduce must be exact, and have this outcome.
  void check_usable(Outcome expected = Outcome::compressed) const;

  ncclComm_t comm = nullptr;
};

}  // namespace venturi::test
