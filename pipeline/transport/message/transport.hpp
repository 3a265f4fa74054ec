// The transport of a link that passes messages, which the calling thread has to post. That thread
// is the consumer of the rank's outboxes and the producer of its inboxes.
#pragma once

#include "pipeline/transport/message/link.hpp"
#include "pipeline/transport/transport.hpp"

namespace venturi {

/// Collective. The link must be able to move memory in `space`.
std::unique_ptr<Transport> connect_by_messages(const TransportContext& context,
                                               std::unique_ptr<MessageLink> link,
                                               MemorySpace space);

}  // namespace venturi
