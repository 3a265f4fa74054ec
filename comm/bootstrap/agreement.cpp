#include "comm/bootstrap/agreement.hpp"

#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "codec/catalog.hpp"

namespace venturi {
namespace {

/// Rises with every change to what ranks say to each other.
constexpr u32 protocol_version = 8;

template <class Read>
void check_same(Profiles profiles, std::string_view option, Read read) {
  const auto first = read(profiles.front().options);
  for (size_t rank = 1; rank < profiles.size(); ++rank) {
    const auto other = read(profiles[rank].options);
    if (other == first) continue;
    throw Error(Status::invalid_argument, "the ranks differ in the option ", option,
                ": rank 0 has ", first, ", and rank ", rank, " has ", other);
  }
}

}  // namespace

void place_ranks(std::span<Profile> profiles) {
  std::unordered_map<u64, u32> by_host;
  for (u32 rank = 0; Profile & own : profiles) {
    own.local_rank = by_host[own.host]++;
    own.nvlink_island = own.first_by_nvlink ? profiles[*own.first_by_nvlink].nvlink_island : rank;
    ++rank;
  }
  for (Profile& own : profiles) own.local_ranks = by_host[own.host];
}

// An NVLink island is where its first rank is. A host that has ranks without a GPU has no parts.
Topology topology_of(Profiles profiles) {
  std::set<u64> undivided;
  for (const Profile& own : profiles) {
    if (!own.gpu) undivided.insert(own.host);
  }
  std::vector<Whereabouts> ranks;
  for (const Profile& own : profiles) {
    const Profile& first = profiles[own.nvlink_island];
    ranks.push_back(
        undivided.contains(own.host)
            ? Whereabouts{own.host, {own.host}}
            : Whereabouts{own.host,
                          {first.host, first.socket, first.root_port, own.nvlink_island}});
  }
  return Topology(ranks);
}

void check_same_versions(Bootstrap& bootstrap) {
  // The one record whose layout every release shares.
  struct Versions {
    u32 protocol;
    u32 format;
  };
  const std::vector<Versions> all =
      bootstrap.gather(Versions{protocol_version, codec::format_version});
  for (size_t rank = 1; rank < all.size(); ++rank) {
    if (all[rank].protocol == all[0].protocol && all[rank].format == all[0].format) continue;
    throw Error(Status::invalid_usage, "the ranks run different releases: rank 0 has protocol ",
                "version ", all[0].protocol, " and format version ", all[0].format, ", and rank ",
                rank, " has ", all[rank].protocol, " and ", all[rank].format);
  }
}

void check_same_options(Profiles profiles) {
  check_same(profiles, "link (VENTURI_LINK)", [](const Options& o) { return name_of(o.link); });
  check_same(profiles, "codec (VENTURI_CODEC)", [](const Options& o) { return name_of(o.codec); });
  check_same(profiles, "chunkBytes (VENTURI_CHUNK_BYTES)",
             [](const Options& o) { return o.chunk_bytes; });
  check_same(profiles, "stagingBytes (VENTURI_STAGING_BYTES)",
             [](const Options& o) { return o.staging_bytes; });
  check_same(profiles, "deterministic (VENTURI_DETERMINISTIC)",
             [](const Options& o) { return std::string_view(o.deterministic ? "on" : "off"); });
  check_same(profiles, "VENTURI_VERDICT",
             [](const Options& o) { return o.verdict ? to_text(*o.verdict) : "auto"; });
  check_same(profiles, "verify (VENTURI_VERIFY)",
             [](const Options& o) { return std::string_view(o.verify ? "on" : "off"); });
}

}  // namespace venturi
