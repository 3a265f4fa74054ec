// One rank of kill_test.cpp, which talks to it on the standard input and output.
// Arguments: the rank, the number of ranks, host or device, and the timeout.
#include <iostream>

#include "base/waiting.hpp"
#include "tests/faults/workload.hpp"

using namespace venturi;

namespace {

void say(const std::string& line) { std::cout << line << '\n' << std::flush; }

std::string work_alone(MemorySpace space) {
  const venturiConfig_t config = test::config_for_faults(space, 60);
  venturiUniqueId id;
  venturiComm_t comm = nullptr;
  if (venturiGetUniqueId(&id) != venturiSuccess ||
      venturiCommInitRankConfig(&comm, 1, id, 0, &config) != venturiSuccess) {
    return venturiGetLastError(nullptr);
  }
  std::string error = test::EndlessWork(space, 1).run(comm, 5);
  venturiCommDestroy(comm);
  return error;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) return 2;
  const int rank = std::stoi(argv[1]);
  const int ranks = std::stoi(argv[2]);
  const MemorySpace space =
      std::string(argv[3]) == "host" ? MemorySpace::host : MemorySpace::device;
  const venturiConfig_t config = test::config_for_faults(space, std::stod(argv[4]));
  const test::EndlessWork work(space, ranks);
  // This loads the kernels and the link's library, which would take much of a short timeout.
  say("ready" + work_alone(space));

  venturiUniqueId id;
  std::cin.read(id.internal, sizeof(id));
  venturiComm_t comm = nullptr;
  const bool created = venturiCommInitRankConfig(&comm, ranks, id, rank, &config) == venturiSuccess;
  if (created) say("created");
  say("error " + (created ? work.run(comm) : venturiGetLastError(nullptr)));
  const Deadline stopwatch(0);
  venturiCommAbort(comm);
  say(std::to_string(stopwatch.elapsed_seconds()));
  say("recovered" + work_alone(space));
  return 0;
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}
