// Ranks that come from MPI.
#pragma once

#include "comm/setup.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi {

inline Origin origin_of(const std::shared_ptr<MpiCommunicator>& own) {
  return {.bootstrap = own,
          .make_mpi_link = [own] { return make_mpi_link(own->peers()); },
          .split_mpi =
              [own](int color, int key) {
                const std::shared_ptr<MpiCommunicator> part = own->split(color, key);
                return part ? std::optional(origin_of(part)) : std::nullopt;
              }};
}

}  // namespace venturi
