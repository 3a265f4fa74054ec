// The contenders of a communication benchmark, behind one interface.
#pragma once

#include <venturi.h>

#include <memory>
#include <string>

#include "tools/bench/settings.hpp"
#include "tools/bench/workbench.hpp"
#include "tools/bench/world.hpp"

namespace venturi::bench {

inline constexpr int nobody = -1;

/// One call on one rank.
struct Exchange {
  const u8* input;
  u8* output;
  size_t count;
  ElementType type;
  std::optional<ReduceOp> reduction;  ///< Set for an allreduce.
  int to = nobody;
  int from = nobody;
};

/// Creating one is collective over MPI_COMM_WORLD.
class Transport {
 public:
  virtual ~Transport() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::string description() const = 0;

  /// What it has had NCCL run for it so far.
  [[nodiscard]] virtual u64 handed_over_bytes() const { return 0; }

  /// Complete once the workbench's stream is.
  virtual void run(const Exchange& exchange) = 0;
};

class VenturiTransport final : public Transport {
 public:
  VenturiTransport(const OptionOverrides& options, Workbench& workbench);

  [[nodiscard]] std::string name() const override { return "venturi"; }
  [[nodiscard]] std::string description() const override;
  [[nodiscard]] u64 handed_over_bytes() const override { return stats().handedOverBytes; }
  void run(const Exchange& exchange) override;
  [[nodiscard]] venturiStats_t stats() const;

 private:
  void check(venturiResult_t result) const;

  std::unique_ptr<venturiComm, venturiResult_t (*)(venturiComm_t)> comm_{nullptr,
                                                                         venturiCommDestroy};
  Workbench& workbench_;
};

std::unique_ptr<Transport> make_mpi_peer(Workbench& workbench, size_t max_bytes);
std::unique_ptr<Transport> make_copy_peer(Workbench& workbench, const World& world,
                                          bool in_device_memory);
std::unique_ptr<Transport> make_nccl_peer(Workbench& workbench);

}  // namespace venturi::bench
