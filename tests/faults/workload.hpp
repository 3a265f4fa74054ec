// What ranks do until a peer is killed or stopped.
#pragma once

#include <venturi.h>

#include <string>

#include "tools/support/buffer.hpp"

namespace venturi::test {

class EndlessWork {
 public:
  EndlessWork(MemorySpace space, int ranks)
      : ranks_(ranks),
        input_(space, bytes * static_cast<size_t>(ranks)),
        output_(space, input_.size()) {}

  /// Makes mixed calls, and checks each result. Returns the first error, or "wrong data".
  std::string run(venturiComm_t comm, u64 rounds = ~u64{0}) const;

 private:
  static constexpr size_t bytes = 256 * kib;

  int ranks_;
  support::Buffer input_;
  support::Buffer output_;
};

/// With chunks that are small, so that most moments are in the middle of a message.
venturiConfig_t config_for_faults(MemorySpace space, double timeout_seconds);

}  // namespace venturi::test
