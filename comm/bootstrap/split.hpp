// Makes communicators of some of another's ranks.
#pragma once

#include <functional>
#include <memory>

#include "comm/communicator.hpp"

namespace venturi {

inline constexpr int no_color = -1;

/// Collective over `parent`. Returns null for `no_color`. A bad color throws on all ranks.
std::shared_ptr<Communicator> split(const std::shared_ptr<Communicator>& parent, int color, int key,
                                    const std::function<Options()>& read_options);

}  // namespace venturi
