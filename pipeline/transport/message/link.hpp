// What a host-paced link does: it moves slots and signatures, and knows nothing of what they hold.
#pragma once

#include "pipeline/transport/transport.hpp"

namespace venturi {

/// Transfers of one ring are reported in order, and so are the signatures of one peer.
class MessageListener {
 public:
  virtual void on_signature(int peer, const Signature& signature) = 0;
  virtual void on_sent(RingId ring) = 0;
  virtual void on_received(RingId ring, size_t bytes) = 0;
  /// The peer will call nothing more. If `orderly`, it did its part of all that it had begun.
  virtual void on_peer_left(int peer, bool orderly) = 0;

 protected:
  ~MessageListener() = default;
};

/// No call blocks. The n-th send on a ring meets the peer's n-th receive on it.
class MessageLink {
 public:
  virtual ~MessageLink() = default;

  virtual void announce(int peer, const Signature& signature) = 0;
  virtual void send(RingId ring, const u8* frame, size_t bytes) = 0;
  virtual void receive(RingId ring, u8* slot, size_t capacity) = 0;

  /// Makes progress, and reports what happened since the last call.
  virtual void poll(MessageListener& listener) = 0;

  /// Whether every signature is on its way without further polling.
  [[nodiscard]] virtual bool flushed() = 0;

  /// Stops for good, after a failure. Returns false if a transfer may still touch its slot.
  virtual bool abort() noexcept = 0;
};

/// Collective. Makes the link a transport, in which the calling thread is the consumer of the
/// rank's outboxes and the producer of its inboxes. The link must be able to move memory in
/// `space`.
std::unique_ptr<Transport> connect_by_messages(const TransportContext& context,
                                               std::unique_ptr<MessageLink> link,
                                               MemorySpace space);

}  // namespace venturi
