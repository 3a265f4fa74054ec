// Keeps NCCL's sockets holding as much for a late peer as they would without us.
//
// TCP grows a socket's receive buffer as large messages pass, and a program's small sends may
// depend on that room. But we take the large ones. So we stand in for accept(), and give each
// socket that NCCL accepts the room to which it could have grown. That is only a limit, and takes
// no memory.
#pragma once

namespace venturi::dropin {

/// Call it before NCCL makes a communicator. All other callers of accept() are left alone.
void watch_sockets_of_nccl();

}  // namespace venturi::dropin
