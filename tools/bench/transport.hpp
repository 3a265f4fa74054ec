// The contenders of a communication benchmark, behind one interface.
#pragma once

#include <venturi.h>

#include <memory>
#include <string>

#include "tools/bench/settings.hpp"
#include "tools/bench/workbench.hpp"
#include "tools/bench/world.hpp"
#include "tools/support/callers.hpp"

namespace venturi::bench {

/// Creating one is collective over the job.
class Transport {
 public:
  virtual ~Transport() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::string description() const = 0;

  /// What it has had NCCL run for it so far.
  [[nodiscard]] virtual u64 handed_over_bytes() const { return 0; }

  /// Whether a call leaves the result that it stands for, rounding apart.
  [[nodiscard]] virtual bool gives_result(const support::Call& /*call*/) const { return true; }

  [[nodiscard]] virtual bool works_in_place() const { return true; }

  /// Complete once the workbench's stream is.
  virtual void run(const support::Call& call, const support::Buffers& buffers) = 0;
};

class VenturiTransport final : public Transport {
 public:
  VenturiTransport(const OptionOverrides& options, const Workbench& workbench, const World& world);

  [[nodiscard]] std::string name() const override { return "venturi"; }
  [[nodiscard]] std::string description() const override;
  [[nodiscard]] u64 handed_over_bytes() const override { return stats().handedOverBytes; }
  void run(const support::Call& call, const support::Buffers& buffers) override;
  [[nodiscard]] venturiStats_t stats() const;
  [[nodiscard]] venturiComm_t comm() const { return comm_.get(); }

 private:
  std::unique_ptr<venturiComm, venturiResult_t (*)(venturiComm_t)> comm_{nullptr,
                                                                         venturiCommDestroy};
  int rank_;
};

std::unique_ptr<Transport> make_mpi_peer(const Workbench& workbench, const World& world,
                                         size_t max_bytes);
std::unique_ptr<Transport> make_copy_peer(Workbench& workbench, const World& world,
                                          bool in_device_memory);
std::unique_ptr<Transport> make_nccl_peer(const World& world);

}  // namespace venturi::bench
