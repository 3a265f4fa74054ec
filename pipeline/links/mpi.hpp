// The `mpi` link, and the bootstrap over MPI.
#pragma once

#include <mpi.h>

#include <memory>

#include "pipeline/bootstrap.hpp"
#include "pipeline/link.hpp"

namespace venturi {

/// Our duplicate of a program's communicator, on which errors are returned and not fatal.
class MpiCommunicator final : public Bootstrap {
 public:
  /// Collective.
  MpiCommunicator(MPI_Comm original, double timeout_seconds);
  ~MpiCommunicator() override;
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  [[nodiscard]] MPI_Comm get() const { return handle_; }
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }

  /// Collective, and has no deadline, so all ranks must be known to come. Null for a negative
  /// color.
  [[nodiscard]] std::shared_ptr<MpiCommunicator> split(int color, int key) const;

  /// Keeps MPI from reusing the communicator's id while stray messages may still carry it.
  void abandon() { handle_ = MPI_COMM_NULL; }

 private:
  void gather_bytes(const void* mine, void* all, size_t bytes_each) override;
  void wait(MPI_Request& request);

  double timeout_seconds_;
  MPI_Comm handle_ = MPI_COMM_NULL;
  int rank_ = 0;
  int ranks_ = 0;
};

/// Moves slots in host memory, pinned or not.
std::unique_ptr<Link> make_mpi_link(std::shared_ptr<MpiCommunicator> communicator);

void check_mpi(int result, const char* action);

/// Whether MPI is between MPI_Init and MPI_Finalize.
bool mpi_is_running();

}  // namespace venturi
