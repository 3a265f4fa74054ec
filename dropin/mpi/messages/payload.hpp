// The buffer of a message that we may touch after its call has returned.
#pragma once

#include <memory>
#include <optional>

#include "base/element_type.hpp"
#include "dropin/mpi/messages/stock.hpp"

namespace venturi::dropin::messages {

struct Payload {
  /// MPI must have accepted its count and type.
  explicit Payload(const MpiBuffer& given);

  MpiBuffer buffer;  ///< Its type stays, though the program frees its own.
  u64 bytes;
  std::optional<ElementType> element;  ///< If it is a plain array.
  int device;
  bool needs_copy;

  [[nodiscard]] u8* start() const { return static_cast<u8*>(const_cast<void*>(buffer.start)); }

 private:
  std::shared_ptr<void> kept_type_;
};

/// Moves `from`, which must fit, as a message would. `self` is this rank's address on a
/// communicator of ours.
void copy_message(const Payload& from, const Payload& to, const Message& self);

}  // namespace venturi::dropin::messages
