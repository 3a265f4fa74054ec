#include "pipeline/plan/geometry.hpp"

#include <bit>
#include <filesystem>
#include <fstream>

#include "codec/frame.hpp"
#include "pipeline/transport/connections.hpp"
#include "tests/harness/harness.hpp"

namespace venturi::test {
namespace {

size_t host_paced_footprint(Geometry geometry) {
  geometry.has_frames_apart = true;
  return engine::footprint(geometry, 2 * static_cast<size_t>(geometry.ranks - 1), true);
}

}  // namespace

TEST_CASE("staging fits its limit at any number of ranks", "[pipeline]") {
  const int ranks = GENERATE(1, 2, 3, 8, 32, 512);
  const Geometry geometry =
      fit_geometry({0, ranks, ranks > 2 ? 1U : 0U}, 4 * mib, 128 * mib, host_paced_footprint);
  CHECK((2 * (ranks - 1) + (ranks > 2 ? 1 : 0)) * geometry.rings_bytes() + geometry.chunk_bytes <
        128 * mib);
  CHECK(geometry.chunk_bytes % codec::tile_bytes == 0);
  CHECK(geometry.slot_bytes >= codec::max_frame_bytes(geometry.chunk_bytes));
}

TEST_CASE("split slots hold as much as whole ones, within the limit", "[pipeline]") {
  const int ranks = GENERATE(2, 3, 4, 8, 64);
  const auto footprint = [&](const Geometry& geometry) {
    return engine::footprint(geometry, static_cast<size_t>(ranks - 1), true);
  };
  const Geometry whole = fit_geometry({.ranks = ranks, .slots = 8}, 4 * mib, 128 * mib, footprint);
  const Geometry split = split_slots(whole, mib, 128 * mib, footprint);
  CHECK(footprint(split) <= 128 * mib);
  CHECK(std::has_single_bit(split.slots));
  CHECK(split.chunk_bytes < 2 * mib);
  CHECK(split.chunk_bytes >= std::min(whole.chunk_bytes, mib));
  CHECK(split.slots * split.chunk_bytes >= whole.slots * whole.chunk_bytes * 98 / 100);
}

TEST_CASE("sizes that cannot work name their option", "[pipeline]") {
  CHECK_THROWS_WITH(fit_geometry({0, 8}, 4 * mib, 64 * kib, host_paced_footprint),
                    mentions("VENTURI_STAGING_BYTES"));
  CHECK_THROWS_WITH(fit_geometry({0, 2}, 100, 128 * mib, host_paced_footprint),
                    mentions("VENTURI_CHUNK_BYTES"));
}

}  // namespace venturi::test
