// What the ranks of a new communicator tell each other, and what they conclude from it.
#pragma once

#include <span>

#include "base/options.hpp"
#include "pipeline/bootstrap.hpp"

namespace venturi {

struct Profile {
  Options options;
  bool has_mpi = false;
  FixedText<200> why_no_nccl;
  /// Equal for ranks that NCCL would refuse as duplicates of one GPU.
  u64 nccl_seat = 0;
};

/// Throws, naming the option, unless all ranks have the same options where they must.
void check_same_options(std::span<const Profile> profiles);

struct LinkChoice {
  LinkKind link;
  std::string reason;
};

/// Throws, saying why, if the link that was asked for cannot be had.
LinkChoice choose_link(std::span<const Profile> profiles);

}  // namespace venturi
