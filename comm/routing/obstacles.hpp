// Which links a communicator's ranks can have. Each obstacle says why not, or is empty.
#pragma once

#include "comm/bootstrap/agreement.hpp"

namespace venturi {

/// That of the first rank that has one.
std::string first_obstacle(Profiles profiles, Obstacle Profile::* field);

/// To joining all the ranks by `link`.
std::string obstacle_to(LinkKind link, Profiles profiles);

std::string obstacle_to_device_pacing(Profiles profiles);

/// Among the ranks of a host.
inline constexpr u32 most_with_peer_access = 64;

/// Each to the other's GPU.
bool have_peer_access(Profiles profiles, size_t a, size_t b);

/// The nearest device-paced link. Beside a program's NCCL, it is the way that NCCL would go.
LinkKind link_between(Profiles profiles, size_t a, size_t b);

/// In a set of links.
constexpr u32 bit_of(LinkKind link) { return 1U << static_cast<u32>(link); }

/// The set of those that link_between() gives for any two ranks, or for a rank alone.
u32 links_between(Profiles profiles);

}  // namespace venturi
