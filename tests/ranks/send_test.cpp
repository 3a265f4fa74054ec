#include "codec/frame.hpp"
#include "tests/harness/kinds.hpp"
#include "tests/ranks/world.hpp"

namespace venturi::test {
namespace {

/// Passes data to the right, round the ring of ranks.
void check_shift(const World& world, ElementType type, size_t count, size_t misalignment = 0) {
  CAPTURE(world.rank, name_of(type), count, misalignment);
  const auto data_of = [&](int rank) { return varied_data(type, count, count + rank); };
  const Guarded input(world.space, data_of(world.rank), misalignment);
  const Guarded output(world.space, Bytes(count * element_bytes(type), 0xEE), 2 * misalignment);
  CHECK_OK(venturiSendRecv(input.data(), count, world.right(), output.data(), count, world.left(),
                           c_type(type), world.comm, nullptr));
  CHECK(difference(output.read(), data_of(world.left())) == "");
}

}  // namespace

TEST_CASE("0 to 65 bytes, and sizes around a tile and a chunk, arrive exactly", "[any]") {
  const World& world = World::shared();
  for (size_t count = 0; count <= 65; ++count) check_shift(world, ElementType::e4m3, count);
  for (const size_t around : {8 * kib, test_chunk_bytes, 4 * test_chunk_bytes}) {
    for (const size_t count : {around - 1, around, around + 1}) {
      check_shift(world, ElementType::e5m2, count);
    }
  }
}

TEST_CASE("every type arrives exactly, misaligned differently on each rank", "[any]") {
  const World& world = World::shared();
  for (const ElementType type : all_types()) {
    check_shift(world, type, 300 * kib / element_bytes(type) + 1,
                static_cast<size_t>(world.rank + 1) * element_bytes(type));
  }
}

TEST_CASE("every scheme crosses the link, unless the link is too fast for it", "[several]") {
  const bool slow = GENERATE(true, false);
  venturiConfig_t config = test_config();
  config.linkGbps = slow ? 0.01 : 1e6;
  const World world(config);
  constexpr size_t bytes = 8 * test_chunk_bytes;
  // Between GPUs in shared memory, payloads are padded to 128 bytes.
  constexpr double padding = 64.0 / codec::tile_bytes;
  for (const Kind& kind : all_kinds()) {
    // Every other one goes as bytes, and so does what operations have no type for.
    const bool has_type = static_cast<size_t>(kind.type) < operation_type_count;
    const bool untyped = kind.name.size() % 2 == 0 || !has_type;
    const ElementType type = untyped ? ElementType::u8 : kind.type;
    CAPTURE(kind.name, untyped);
    const size_t count = bytes / element_bytes(type);
    const Guarded input(world.space, kind.make(bytes, world.rank));
    const Guarded output(world.space, Bytes(bytes));
    const u64 before = world.stats().wireBytes;
    CHECK_OK(venturiSendRecv(input.data(), count, world.right(), output.data(), count, world.left(),
                             c_type(type), world.comm, nullptr));
    CHECK(difference(output.read(), kind.make(bytes, world.left())) == "");
    const double ratio = bytes / static_cast<double>(world.stats().wireBytes - before);
    CAPTURE(ratio);
    CHECK((slow ? ratio > 0.9 / (1 / std::min(kind.ratio, 15.0) + padding) : ratio < 1));
    if (!slow || !has_type) continue;
    std::vector<Bytes> inputs(world.ranks);
    for (int rank = 0; rank < world.ranks; ++rank) inputs[rank] = kind.make(bytes / 2, rank);
    world.check_allreduce(kind.type, ReduceOp::max, inputs);
  }
}

TEST_CASE("a halo exchange matches first in, first out, and a rank can send to itself", "[any]") {
  const World& world = World::shared();
  constexpr size_t count = 50000;
  const auto edge = [](int rank, int side) {
    return varied_data(ElementType::f32, count, 3 * rank + side);
  };
  const std::array<int, 3> to = {world.right(), world.left(), world.rank};
  const std::array<int, 3> from = {world.left(), world.right(), world.rank};
  std::vector<Guarded> edges;
  std::vector<Guarded> halos;
  CHECK_OK(venturiGroupStart());
  for (int side = 0; side < 3; ++side) {
    u8* out = edges.emplace_back(world.space, edge(world.rank, side)).data();
    u8* in = halos.emplace_back(world.space, Bytes(4 * count)).data();
    CHECK_OK(venturiSend(out, count, venturiFloat32, to.at(side), world.comm, nullptr));
    CHECK_OK(venturiRecv(in, count, venturiFloat32, from.at(side), world.comm, nullptr));
  }
  CHECK_OK(venturiGroupEnd());
  for (int side = 0; side < 3; ++side) {
    CHECK(difference(halos.at(side).read(), edge(from.at(side), side)) == "");
  }
}

TEST_CASE("a group can have a thousand calls", "[any]") {
  const World& world = World::shared();
  constexpr size_t messages = 500;
  constexpr size_t count = 10;
  const auto data_of = [](int rank) { return support::random_bytes(messages * count, rank); };
  const Buffer input(world.space, data_of(world.rank));
  const Guarded output(world.space, Bytes(input.size()));
  CHECK_OK(venturiGroupStart());
  for (size_t offset = 0; offset < input.size(); offset += count) {
    CHECK_OK(venturiSendRecv(input.data() + offset, count, world.right(), output.data() + offset,
                             count, world.left(), venturiUint8, world.comm, nullptr));
  }
  CHECK_OK(venturiGroupEnd());
  CHECK(difference(output.read(), data_of(world.left())) == "");
}

TEST_CASE("a grouped send and receive meet ungrouped ones in either order", "[several]") {
  const World& world = World::shared();
  const bool sends_first = GENERATE(true, false);
  if (world.rank > 1) return;  // Only some ranks may take part.
  constexpr size_t count = mib;
  const int peer = 1 - world.rank;
  const Guarded input(world.space, varied_data(ElementType::f16, count, world.rank));
  const Guarded output(world.space, Bytes(2 * count));
  const auto send = [&] {
    return venturiSend(input.data(), count, venturiHalf, peer, world.comm, nullptr);
  };
  const auto recv = [&] {
    return venturiRecv(output.data(), count, venturiHalf, peer, world.comm, nullptr);
  };
  if (world.rank == 0) CHECK_OK(venturiGroupStart());
  CHECK_OK(sends_first ? send() : recv());
  CHECK_OK(sends_first ? recv() : send());
  if (world.rank == 0) CHECK_OK(venturiGroupEnd());
  CHECK(difference(output.read(), varied_data(ElementType::f16, count, peer)) == "");
}

TEST_CASE("a tensor crosses compressed, and the statistics say so", "[several]") {
  const World& world = World::shared();
  constexpr size_t count = 512 * kib;
  const Buffer input(world.space, support::tensor_like(ElementType::bf16, count, 1));
  const Buffer output(world.space, 2 * count);
  const venturiStats_t before = world.stats();
  CHECK_OK(venturiSendRecv(input.data(), count, world.right(), output.data(), count, world.left(),
                           venturiBfloat16, world.comm, nullptr));
  CHECK(difference(output.read(), input.read()) == "");
  const venturiStats_t after = world.stats();
  CHECK(after.rawBytes - before.rawBytes == 2 * count);
  CHECK(after.wireBytes - before.wireBytes < 2 * count * 100 / 145);
  CHECK(after.wireBytes - before.wireBytes > count);
}

TEST_CASE("a GPU leaves a short message raw, whatever its peer would do", "[cuda-async]") {
  const bool waits_for_more = World::own_rank() == 0;
  const ScopedVariable threshold("VENTURI_RAW_BELOW", waits_for_more ? "100K" : "0");
  const World world;
  for (const size_t bytes : {100 * kib - 2, 100 * kib}) {
    const Buffer input(world.space, support::tensor_like(ElementType::bf16, bytes / 2, 1));
    const Buffer output(world.space, bytes);
    const u64 before = world.stats().wireBytes;
    CHECK_OK(venturiSendRecv(input.data(), bytes / 2, world.right(), output.data(), bytes / 2,
                             world.left(), venturiBfloat16, world.comm, nullptr));
    CHECK(difference(output.read(), input.read()) == "");
    CHECK((world.stats().wireBytes - before > bytes) == (waits_for_more && bytes < 100 * kib));
  }
}

TEST_CASE("short messages of plain bytes go raw, beside long ones that do not", "[cuda-async]") {
  const ScopedVariable threshold("VENTURI_RAW_BELOW", World::own_rank() == 0 ? "16K" : "32K");
  const World world;
  for (const size_t bytes : {64 * kib - 1, 64 * kib}) {
    const Bytes data(bytes, 7);
    const Buffer input(world.space, data);
    const Buffer output(world.space, bytes);
    const u64 before = world.stats().wireBytes;
    CHECK_OK(venturiSendRecv(input.data(), bytes, world.right(), output.data(), bytes, world.left(),
                             venturiUint8, world.comm, nullptr));
    CHECK(difference(output.read(), data) == "");
    CHECK((world.stats().wireBytes - before > bytes) == (bytes < 64 * kib));
  }
}

TEST_CASE("messages beyond 2 and 4 GiB arrive exactly, in the same staging", "[huge]") {
  const World world(venturiConfig_t VENTURI_CONFIG_INITIALIZER);
  const u64 staging = world.stats().stagingBytes;
  CHECK(staging <= 128 * mib);
  const Buffer buffer(world.space, (size_t{1} << 32) + 5);
  // Pieces of a prime length, each stamped with its place.
  Bytes piece = support::tensor_like(ElementType::e4m3, 4194301, 1);
  const auto each_piece = [&](size_t bytes, const auto& visit) {
    for (size_t offset = 0; offset < bytes; offset += piece.size()) {
      store(piece.data(), offset + bytes);
      visit(offset, std::span(piece).first(std::min(piece.size(), bytes - offset)));
    }
  };
  const auto type = world.space == MemorySpace::device ? venturiFloat8e4m3 : venturiUint8;
  for (const size_t bytes : {(size_t{1} << 31) + 1, buffer.size()}) {
    if (world.rank == 0) {
      each_piece(bytes, [&](size_t offset, auto contents) { buffer.write(offset, contents); });
      CHECK_OK(venturiSend(buffer.data(), bytes, type, 1, world.comm, nullptr));
    } else if (world.rank == 1) {
      CHECK_OK(venturiRecv(buffer.data(), bytes, type, 0, world.comm, nullptr));
      size_t wrong_pieces = 0;
      each_piece(bytes, [&](size_t offset, auto contents) {
        const Bytes received = buffer.read(offset, contents.size());
        wrong_pieces += std::memcmp(received.data(), contents.data(), contents.size()) != 0;
      });
      CHECK(wrong_pieces == 0);
    }
  }
  CHECK(world.stats().stagingBytes == staging);
}

}  // namespace venturi::test
