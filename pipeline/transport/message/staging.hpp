// The memory of a host-paced transport's frames, which it needs only during a call.
#pragma once

#include "base/memory.hpp"

namespace venturi {

/// Plain host memory is shared by the process's transports. Each adds a block to a pool, and a call
/// takes the one that was used last, so only as many are ever touched as there are calls at once.
/// Other memory is resident anyway, and stays with its transport.
class Staging {
 public:
  Staging(MemorySpace space, size_t bytes);
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  [[nodiscard]] size_t bytes() const { return bytes_; }

  /// It may be elsewhere after each give_back().
  u8* take();
  void give_back();

  /// For when a transfer that cannot be stopped uses what was taken.
  void abandon();

 private:
  size_t bytes_;
  bool is_shared_;
  Block held_;
};

}  // namespace venturi
