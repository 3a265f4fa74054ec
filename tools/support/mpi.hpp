// All that the command calls of MPI. It is in libventuri_tools_mpi, so the command starts without.
#pragma once

#include <venturi.h>

#include <memory>

#include "pipeline/transport/bootstrap.hpp"
#include "tools/support/call.hpp"

namespace venturi::support {

/// Its collectives are over the whole job.
class Mpi {
 public:
  /// Its name and version, and where it is from.
  [[nodiscard]] virtual std::string describe() const = 0;

  /// Returns this rank's number among those of its host.
  [[nodiscard]] virtual int start() const = 0;
  virtual void finalize() const = 0;

  /// The ranks that give the same color.
  [[nodiscard]] virtual std::shared_ptr<Bootstrap> split(int color) const = 0;

  virtual void barrier() const = 0;
  [[nodiscard]] virtual double greatest(double own) const = 0;
  [[nodiscard]] virtual double total(double own) const = 0;
  [[nodiscard]] virtual u64 total(u64 own) const = 0;

  /// Rank 0 gets all ranks' bytes, one after another.
  [[nodiscard]] virtual std::vector<u8> collect(const void* own, size_t bytes) const = 0;

  virtual venturiResult_t create(venturiComm_t* comm, const venturiConfig_t* config) const = 0;

  /// See call_mpi(). `ranks` is from split().
  virtual void call(const Call& call, const Buffers& buffers, const Bootstrap& ranks) const = 0;

 protected:
  ~Mpi() = default;
};

/// Throws, saying why, if there is none.
const Mpi& mpi();

}  // namespace venturi::support
