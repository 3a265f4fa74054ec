// A link over a library that runs groups of transfers in order. With NCCL it is the `nccl` link.
// Sizes, credits and signatures go ahead over TCP.
#pragma once

#include <memory>
#include <span>

#include "pipeline/transport/bootstrap.hpp"
#include "pipeline/transport/message/link.hpp"
#include "pipeline/transport/nccl/round_scheduler.hpp"

namespace venturi {

class RoundLauncher {
 public:
  virtual ~RoundLauncher() = default;

  /// At most this many rounds are launched and not yet retired.
  static constexpr size_t max_rounds = 2;

  virtual void launch(std::span<const Transfer> round) = 0;

  /// Forgets the oldest round, and returns true, if it is done.
  virtual bool retire() = 0;

  virtual void abort() noexcept = 0;
};

/// Collective.
std::unique_ptr<MessageLink> make_round_link(Bootstrap& bootstrap,
                                             std::unique_ptr<RoundLauncher> launcher,
                                             double timeout_seconds);

}  // namespace venturi
