// A routing in words.
#pragma once

#include "comm/routing/routing.hpp"

namespace venturi::info {

/// The choice with its reason, and then a line for each rank: its link to every other.
std::string describe_links(const Routing& routing, std::span<const Profile> profiles);

}  // namespace venturi::info
