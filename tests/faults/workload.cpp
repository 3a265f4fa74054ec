#include "tests/faults/workload.hpp"

namespace venturi::test {

std::string EndlessWork::run(venturiComm_t comm, u64 rounds) const {
  constexpr size_t count = bytes / 4;
  int rank = 0;
  venturiCommUserRank(comm, &rank);
  const u8* in = input_.data();
  u8* out = output_.data();
  for (u64 round = 0; round < rounds; ++round) {
    // All ranks have the same input, so every operation leaves it in the first block of the output.
    const support::Bytes period = {
        static_cast<u8>(round), static_cast<u8>(round >> 8), 0, 0, 1, 2, 3, 0};
    support::Bytes data(input_.size());
    for (size_t i = 0; i < data.size(); ++i) data[i] = period[i % period.size()];
    input_.write(0, data);
    const auto call = [&] {
      switch (round % 5) {
        case 0: return venturiAllReduce(in, out, count, venturiInt32, venturiMax, comm, nullptr);
        case 1: return venturiAllGather(in, out, count, venturiInt32, comm, nullptr);
        case 2:
          return venturiBroadcast(in, out, count, venturiInt32,
                                  static_cast<int>(round % static_cast<u64>(ranks_)), comm,
                                  nullptr);
        case 3: return venturiAlltoAll(in, out, count, venturiInt32, comm, nullptr);
        default:
          return venturiSendRecv(in, count, (rank + 1) % ranks_, out, count,
                                 (rank + ranks_ - 1) % ranks_, venturiInt32, comm, nullptr);
      }
    };
    venturiResult_t result = call();
    const u64 wrong = output_.count_wrong(std::span(data).first(bytes), bytes, ElementType::i32);
    if (result == venturiSuccess) venturiCommGetAsyncError(comm, &result);
    if (result != venturiSuccess) return venturiGetLastError(comm);
    if (wrong > 0) return "wrong data";
  }
  return {};
}

venturiConfig_t config_for_faults(MemorySpace space, double timeout_seconds) {
  venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  config.memory = space == MemorySpace::host ? "host" : "auto";
  config.chunkBytes = 16 * kib;
  config.timeoutSeconds = timeout_seconds;
  return config;
}

}  // namespace venturi::test
