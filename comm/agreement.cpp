#include "comm/agreement.hpp"

#include <map>

#include "base/error.hpp"

namespace venturi {
namespace {

template <class Read>
void check_same(std::span<const Profile> profiles, std::string_view option, Read read) {
  const auto first = read(profiles.front().options);
  for (size_t rank = 1; rank < profiles.size(); ++rank) {
    const auto other = read(profiles[rank].options);
    if (other == first) continue;
    throw Error(Status::invalid_argument, "the ranks differ in the option ", option,
                ": rank 0 has ", first, ", and rank ", rank, " has ", other);
  }
}

std::string obstacle_to_nccl(std::span<const Profile> profiles) {
  std::map<u64, size_t> seats;
  for (size_t rank = 0; rank < profiles.size(); ++rank) {
    const std::string why = profiles[rank].why_no_nccl.str();
    if (!why.empty()) return concat("on rank ", rank, ": ", why);
    const auto [seat, free] = seats.emplace(profiles[rank].nccl_seat, rank);
    if (!free) {
      return concat("ranks ", seat->second, " and ", rank,
                    " share a GPU, which NCCL refuses unless each has its own NCCL_HOSTID");
    }
  }
  return {};
}

}  // namespace

void check_same_options(std::span<const Profile> profiles) {
  check_same(profiles, "link (VENTURI_LINK)", [](const Options& o) { return name_of(o.link); });
  check_same(profiles, "codec (VENTURI_CODEC)", [](const Options& o) { return name_of(o.codec); });
  check_same(profiles, "chunkBytes (VENTURI_CHUNK_BYTES)",
             [](const Options& o) { return o.chunk_bytes; });
  check_same(profiles, "stagingBytes (VENTURI_STAGING_BYTES)",
             [](const Options& o) { return o.staging_bytes; });
}

LinkChoice choose_link(std::span<const Profile> profiles) {
  const LinkKind asked = profiles.front().options.link;
  const std::string no_nccl = obstacle_to_nccl(profiles);
  const std::string no_mpi =
      profiles.front().has_mpi ? "" : "the communicator was not created by venturiCommInitMpi";
  if (asked != LinkKind::automatic) {
    const std::string& obstacle = asked == LinkKind::nccl ? no_nccl : no_mpi;
    if (obstacle.empty()) return {asked, "it was asked for"};
    throw Error(Status::invalid_usage, "the ", name_of(asked), " link cannot be had: ", obstacle);
  }
  if (no_nccl.empty()) return {LinkKind::nccl, "every rank has a GPU and NCCL"};
  if (no_mpi.empty()) return {LinkKind::mpi, concat("nccl cannot be had: ", no_nccl)};
  throw Error(Status::invalid_usage, "no link can be had. nccl: ", no_nccl, ". mpi: ", no_mpi);
}

}  // namespace venturi
