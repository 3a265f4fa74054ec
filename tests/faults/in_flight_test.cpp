// Damages frames on the shm link, between a send and its receive. One thread has both ranks.
#include <venturi.h>

#include <fstream>

#include "codec/frame.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

constexpr size_t slot_header_bytes = 128;

/// The slot that holds the only frame in the link's memory, up to that frame's end.
std::span<u8> slot_in_flight() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (!line.ends_with("/memfd:venturi (deleted)")) continue;
    const size_t dash = line.find('-');
    auto* const end = same_bits<u8*>(std::stoull(line.substr(dash + 1), nullptr, 16));
    for (auto* at = same_bits<u8*>(std::stoull(line, nullptr, 16)); at < end;
         at += slot_header_bytes) {
      const auto header = load<codec::FrameHeader>(at);
      if (header.magic == codec::frame_magic)
        return {at - slot_header_bytes, slot_header_bytes + header.frame_bytes};
    }
  }
  return {};
}

enum class Fate : u8 { refused, right, wrong };

Fate damaged_transfer(bool verify, std::mt19937_64& random) {
  const MemorySpace space = memory_under_test();
  venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  config.link = "shm";
  config.memory = space == MemorySpace::host ? "host" : "auto";
  config.chunkBytes = 24 * kib;
  config.verify = verify ? 1 : -1;
  venturiUniqueId id;
  std::array<venturiComm_t, 2> comms{};
  REQUIRE(venturiGetUniqueId(&id) == venturiSuccess);
  venturiGroupStart();
  for (const int rank : {0, 1}) venturiCommInitRankConfig(&comms.at(rank), 2, id, rank, &config);
  REQUIRE(venturiGroupEnd() == venturiSuccess);

  const ElementType type = all_types()[random() % operation_type_count];
  const size_t count = 1 + random() % (config.chunkBytes / element_bytes(type));
  const Bytes data = varied_data(type, count, random());
  const Buffer sent(space, data);
  const Guarded received(space, Bytes(data.size()));
  const auto c_type = static_cast<venturiDataType_t>(type);
  REQUIRE(venturiSend(sent.data(), count, c_type, 1, comms[0], nullptr) == venturiSuccess);
  static_cast<void>(sent.read());
  const std::span<u8> slot = slot_in_flight();
  REQUIRE(!slot.empty());
  damage(slot, slot_header_bytes + 64, random);

  venturiResult_t result = venturiRecv(received.data(), count, c_type, 0, comms[1], nullptr);
  const Bytes arrived = received.read();
  if (result == venturiSuccess) venturiCommGetAsyncError(comms[1], &result);
  if (result != venturiSuccess) REQUIRE_THAT(venturiGetLastError(comms[1]), mentions("rank 0"));
  for (venturiComm_t comm : comms) venturiCommDestroy(comm);
  return result != venturiSuccess ? Fate::refused : arrived == data ? Fate::right : Fate::wrong;
}

}  // namespace

TEST_CASE("with verify, no frame that was damaged in flight is delivered as good", "[in-flight]") {
  const ScopedVariable interface("NCCL_SOCKET_IFNAME", "lo");
  std::mt19937_64 random(1);
  std::array<size_t, 3> fates{};
  const size_t count =
      memory_under_test() == MemorySpace::host ? trials(200, 10000) : trials(30, 300);
  for (size_t trial = 0; trial < count; ++trial)
    ++fates.at(static_cast<size_t>(damaged_transfer(true, random)));
  std::printf(
      "%zu frames damaged in flight: %zu refused, %zu with the right bytes, %zu with wrong ones\n",
      count, fates[0], fates[1], fates[2]);
  CHECK(fates[2] == 0);
  CHECK(fates[0] > count / 2);

  // Without it, the same damage does get through.
  for (size_t trial = 0; damaged_transfer(false, random) != Fate::wrong; ++trial)
    REQUIRE(trial < 100);
}

}  // namespace venturi::test
