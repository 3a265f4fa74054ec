// One rank's end of a communicator.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "base/device.hpp"
#include "base/error.hpp"
#include "pipeline/bootstrap.hpp"
#include "pipeline/host/executor.hpp"
#include "pipeline/links/nccl.hpp"

namespace venturi {

/// Where a communicator's ranks come from.
struct Origin {
  std::shared_ptr<Bootstrap> bootstrap;
  std::function<std::unique_ptr<Link>()> make_mpi_link;  ///< Only if the origin is MPI.
  std::optional<int> device;                             ///< Otherwise the current one.
};

using MakeOrigin = std::function<Origin(double timeout_seconds)>;

class Communicator {
 public:
  /// Collective. Whatever goes wrong on one rank, bad options included, throws on all.
  Communicator(const MakeOrigin& make_origin, const std::function<Options()>& read_options);
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  [[nodiscard]] int rank() const { return geometry_.rank; }
  [[nodiscard]] int ranks() const { return geometry_.ranks; }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] LinkKind link() const { return link_; }
  [[nodiscard]] const Traffic& traffic() const { return traffic_; }
  [[nodiscard]] u64 handed_over_bytes() const { return handed_over_bytes_; }
  [[nodiscard]] size_t staging_bytes() const { return staging_bytes_; }
  [[nodiscard]] size_t chunk_bytes() const { return geometry_.chunk_bytes; }

  /// Held while a group runs. The calls from here to close() need it.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(run_mutex_); }

  /// Whether a group goes to NCCL uncompressed. Throws if it can run neither way.
  [[nodiscard]] bool hands_over(std::span<const Operation> operations) const;
  void hand_over(std::span<const Operation> operations);

  void begin(std::vector<Operation> operations);

  /// Throws if an operation was refused, once the others are done, or if the communicator failed.
  HostExecutor::Progress poll();

  /// Frees everything. Later calls fail.
  void close();

  /// From any thread: makes a running group fail, and the communicator with it.
  void request_abort() { abort_requested_ = true; }

  /// What made the communicator unusable.
  [[nodiscard]] std::optional<Error> failure() const;

  void set_last_error(const std::string& message);
  [[nodiscard]] std::string last_error() const;

 private:
  void connect(Origin& origin);
  void throw_if_unusable() const;
  /// Records the exception being handled as the failure, stops the link, and throws it again.
  [[noreturn]] void fail();

  Options options_;
  Geometry geometry_;
  int device_ = no_device;
  LinkKind link_ = LinkKind::automatic;
  size_t staging_bytes_ = 0;
  Traffic traffic_;
  std::atomic<u64> handed_over_bytes_ = 0;
  std::atomic<bool> abort_requested_ = false;

  std::mutex run_mutex_;
  std::unique_ptr<NcclCommunicator> nccl_;
  std::unique_ptr<HostExecutor> executor_;  ///< None if there are too many ranks for it.

  mutable std::mutex error_mutex_;
  std::optional<Error> failure_;
  std::string last_error_;
};

}  // namespace venturi
