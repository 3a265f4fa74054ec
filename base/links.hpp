// The table of links. A link is a line here, and a folder of pipeline/transport/ that defines
// connect_<name>(). It can then be asked for by name.
#pragma once

#include <array>
#include <string_view>

#include "base/portable.hpp"

// clang-format off
//       name  pacing  mailboxes  within_host  needs_gpu
#define VENTURI_LINKS(LINK)                 \
  LINK(nccl, host,   2, false, true)  \
  LINK(mpi,  host,   2, false, false) \
  LINK(p2p,  device, 1, true,  true)  \
  LINK(shm,  device, 1, true,  false) \
  LINK(ucx,  device, 2, false, false)
// clang-format on

namespace venturi {

/// Who has to act for a frame to move: the calling thread, or no one but the lanes.
enum class Pacing : u8 { host, device };

struct LinkTraits {
  Pacing pacing;
  size_t mailboxes;  ///< That a rank keeps for each peer.
  bool within_host;
  bool needs_gpu;
};

#define VENTURI_ENUMERATOR(name, ...) , name
#define VENTURI_NAME(name, ...) , #name
#define VENTURI_TRAITS(name, pacing, ...) \
  , LinkTraits { Pacing::pacing, __VA_ARGS__ }

enum class LinkKind : u8 { automatic VENTURI_LINKS(VENTURI_ENUMERATOR) };
inline constexpr auto link_names =
    std::to_array<std::string_view>({"auto" VENTURI_LINKS(VENTURI_NAME)});
inline constexpr std::array link_traits = {LinkTraits{} VENTURI_LINKS(VENTURI_TRAITS)};

#undef VENTURI_ENUMERATOR
#undef VENTURI_NAME
#undef VENTURI_TRAITS

inline std::string_view name_of(LinkKind link) { return link_names.at(static_cast<size_t>(link)); }
inline LinkTraits traits_of(LinkKind link) { return link_traits.at(static_cast<size_t>(link)); }

}  // namespace venturi
