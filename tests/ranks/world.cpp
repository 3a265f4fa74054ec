#include "tests/ranks/world.hpp"

#include "base/error.hpp"

namespace venturi::test {
namespace {

std::unique_ptr<World> shared_world;

}  // namespace

std::string error_of(venturiResult_t result) {
  if (result == venturiSuccess) return {};
  return concat(venturiGetErrorString(result), ": ", venturiGetLastError(nullptr));
}

std::string refusal(venturiResult_t result, venturiResult_t expected) {
  CHECK(result == expected);
  return venturiGetLastError(nullptr);
}

venturiConfig_t test_config() {
  venturiConfig_t config = VENTURI_CONFIG_INITIALIZER;
  config.chunkBytes = test_chunk_bytes;
  config.timeoutSeconds = 30;
  return config;
}

World::World(const venturiConfig_t& config) {
  REQUIRE(error_of(venturiCommInitMpi(&comm, MPI_COMM_WORLD, &config)) == "");
}

World::World(venturiComm_t adopted, MPI_Comm same_ranks) : Seat(same_ranks), comm(adopted) {
  REQUIRE(comm != nullptr);
}

World::~World() { venturiCommDestroy(comm); }

World& World::shared() {
  if (!shared_world) shared_world = std::make_unique<World>();
  return *shared_world;
}

void World::destroy_shared() { shared_world.reset(); }

void World::submit(const Trial& trial, CUstream_st* stream) const {
  support::call_venturi(trial.call(), rank, trial.buffers(stream), comm);
}

void World::run(const Call& call, const Manner& manner) const {
  const Trial trial(*this, call, manner);
  submit(trial);
  trial.check();
}

venturiStats_t World::stats() const {
  venturiStats_t stats = VENTURI_STATS_INITIALIZER;
  CHECK_OK(venturiCommGetStats(comm, &stats));
  return stats;
}

Sent World::sent_by(const std::function<void()>& calls) const {
  const venturiStats_t before = stats();
  calls();
  const venturiStats_t after = stats();
  Sent sent{after.rawBytes - before.rawBytes, after.wireBytes - before.wireBytes,
            after.deltaBytes - before.deltaBytes};
  MPI_Allreduce(MPI_IN_PLACE, &sent, 3, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return sent;
}

std::string World::eventual_refusal(venturiResult_t result, venturiResult_t expected) const {
  static_cast<void>(Buffer(space, 1).read());
  if (result == venturiSuccess) CHECK_OK(venturiCommGetAsyncError(comm, &result));
  CHECK(result == expected);
  return venturiGetLastError(comm);
}

std::vector<Bytes> World::inputs(ElementType type, size_t count, u64 seed) const {
  std::vector<Bytes> all(static_cast<size_t>(ranks));
  for (size_t other = 0; other < all.size(); ++other) {
    all[other] = varied_data(type, count, 1000 * seed + other);
  }
  return all;
}

void World::check_allreduce(ElementType type, ReduceOp op, const std::vector<Bytes>& inputs,
                            bool in_place, size_t misalignment) const {
  const Bytes& own = inputs[static_cast<size_t>(rank)];
  const size_t count = own.size() / element_bytes(type);
  CAPTURE(rank, name_of(type), name_of(op), count, in_place, misalignment);
  const Guarded input(space, own, misalignment);
  const Guarded separate(space, Bytes(own.size(), 0xEE), 3 * misalignment);
  const Guarded& output = in_place ? input : separate;
  const support::Call allreduce = call(support::Pattern::allreduce, type, count, op);
  support::call_venturi(allreduce, rank, {input.data(), output.data()}, comm);
  CHECK(difference(output.read(), allreduce.reference(rank, inputs, hosts)) == "");
  if (!in_place) CHECK(difference(input.read(), own) == "");
}

void World::check_usable() const {
  check_allreduce(ElementType::bf16, ReduceOp::sum, inputs(ElementType::bf16, 100003));
}

}  // namespace venturi::test
