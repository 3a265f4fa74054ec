// A rank of scripts/two-hosts. It swaps random bytes with the other, and prints how much of what it
// sent each interface carried. The argument is a new file, where the two meet.
#include <venturi.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "base/options.hpp"
#include "base/waiting.hpp"
#include "tools/support/generate.hpp"

int main(int /*argc*/, char** argv) {
  using namespace venturi;
  constexpr size_t bytes = 32 * mib;
  const int rank = variable("OMPI_COMM_WORLD_RANK") == "0" ? 0 : 1;
  venturiUniqueId id;
  if (rank == 0 && venturiGetUniqueId(&id) == venturiSuccess)
    std::ofstream(argv[1]).write(id.internal, sizeof(id));
  for (const Deadline deadline(20); !std::ifstream(argv[1]).read(id.internal, sizeof(id));
       deadline.pause()) {
    if (deadline.expired()) return 1;
  }
  support::Bytes data = support::random_bytes(bytes, 1);
  data.resize(2 * bytes);
  venturiComm_t comm = nullptr;
  if (venturiCommInitRank(&comm, 2, id, rank) != venturiSuccess) {
    std::cerr << venturiGetLastError(nullptr) << '\n';
    return 1;
  }
  venturiGroupStart();
  venturiSend(data.data(), bytes, venturiUint8, 1 - rank, comm, nullptr);
  venturiRecv(data.data() + bytes, bytes, venturiUint8, 1 - rank, comm, nullptr);
  if (venturiGroupEnd() != venturiSuccess || venturiCommDestroy(comm) != venturiSuccess ||
      std::memcmp(data.data(), data.data() + bytes, bytes) != 0) {
    return 1;
  }
  std::string quarters;
  for (std::string path = "/sys/class/net/eth0"; std::filesystem::exists(path); ++path.back()) {
    size_t sent = 0;
    std::ifstream(path + "/statistics/tx_bytes") >> sent;
    quarters += ' ' + std::to_string((sent + bytes / 8) / (bytes / 4));
  }
  std::cout << "rank " << rank << " sent quarters:" << quarters << ".\n";
  return 0;
}
