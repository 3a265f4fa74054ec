// Tests that every rank of an mpirun job runs, through the C API. VENTURI_LINK picks the link.
#pragma once

#include <venturi_mpi.h>

#include "tests/ranks/trial.hpp"
#include "tools/support/callers.hpp"

/// Checks a call, and shows the library's message if it fails.
#define CHECK_OK(call) CHECK(::venturi::test::error_of(call) == "")

namespace venturi::test {

/// Small, so that modest messages take many chunks and the rings wrap around.
inline constexpr size_t test_chunk_bytes = 32 * kib;

std::string error_of(venturiResult_t result);

/// The message of a call that must fail with `expected`.
std::string refusal(venturiResult_t result, venturiResult_t expected = venturiInvalidArgument);

venturiConfig_t test_config();

inline venturiDataType_t c_type(ElementType type) { return static_cast<venturiDataType_t>(type); }

/// Bytes, of all ranks together.
struct Sent {
  u64 raw;
  u64 wire;
  u64 deltas;
};

/// A communicator, of all ranks unless it was split off.
class World : public Seat {
 public:
  explicit World(const venturiConfig_t& config = test_config());
  explicit World(venturiComm_t adopted, MPI_Comm same_ranks = MPI_COMM_WORLD);
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  /// One for all tests that leave it usable, since creating one on a GPU takes long.
  static World& shared();
  static void destroy_shared();

  void submit(const Trial& trial, CUstream_st* stream = nullptr) const;

  /// Makes a call, and checks it against the reference.
  void run(const Call& call, const Manner& manner = {}) const;

  [[nodiscard]] venturiStats_t stats() const;

  /// Collective, for a world of all ranks. The `calls` must be over when they return.
  Sent sent_by(const std::function<void()>& calls) const;

  /// Waits for the default stream. The call must have failed with `expected`, at once or by now.
  [[nodiscard]] std::string eventual_refusal(
      venturiResult_t result, venturiResult_t expected = venturiInvalidArgument) const;

  /// Allreduces `inputs[rank]` and checks the result against the reference.
  void check_allreduce(ElementType type, ReduceOp op, const std::vector<Bytes>& inputs,
                       bool in_place = false, size_t misalignment = 0) const;

  /// The same for a sum of varied bf16 values.
  void check_usable() const;

  /// Varied data for each rank.
  [[nodiscard]] std::vector<Bytes> inputs(ElementType type, size_t count, u64 seed = 0) const;

  venturiComm_t comm = nullptr;
};

}  // namespace venturi::test
