// The `mpi` link, and the bootstrap over MPI.
#pragma once

#include <mpi.h>

#include <memory>

#include "pipeline/transport/bootstrap.hpp"
#include "pipeline/transport/message/link.hpp"

namespace venturi {

/// A rank takes this many tags on a link: one for each channel, and one for signatures.
inline constexpr int mpi_link_tags = channel_count + 1;

struct MpiAddress {
  int rank = 0;
  int first_tag = 0;  ///< Of those that it receives on.
};

/// Where a link's ranks are within a communicator of ours, which other links may share.
struct MpiPeers {
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  std::vector<MpiAddress> addresses;  ///< By the link's ranks.
  /// Keeps the addresses from being reused, since stray messages may still come. It owns them.
  std::function<void()> abandon;
};

/// Our duplicate of a program's communicator, on which errors are returned and not fatal.
class MpiCommunicator final : public Bootstrap,
                              public std::enable_shared_from_this<MpiCommunicator> {
 public:
  /// Collective.
  MpiCommunicator(MPI_Comm original, double timeout_seconds);
  ~MpiCommunicator() override;
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;

  [[nodiscard]] MPI_Comm get() const { return handle_; }

  /// Collective, and has no deadline, so all ranks must be known to come. Null for a negative
  /// color.
  [[nodiscard]] std::shared_ptr<MpiCommunicator> split(int color, int key) const;

  [[nodiscard]] MpiPeers peers();

 private:
  /// Keeps MPI from reusing the communicator's id while stray messages may still carry it.
  void abandon() { handle_ = MPI_COMM_NULL; }

  void gather_bytes(const void* mine, void* all, size_t bytes_each) override;
  void wait(MPI_Request& request);

  double timeout_seconds_;
  MPI_Comm handle_ = MPI_COMM_NULL;
};

/// Moves slots in host memory, pinned or not.
std::unique_ptr<MessageLink> make_mpi_link(MpiPeers peers);

void check_mpi(int result, const char* action);

/// Whether MPI is between MPI_Init and MPI_Finalize.
bool mpi_is_running();

}  // namespace venturi
