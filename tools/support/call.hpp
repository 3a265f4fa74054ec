// An operation as all its ranks see it: the sizes of its buffers, and what must end up where.
// The benchmark and the tests share it, and it uses none of the library's plans.
#pragma once

#include <array>
#include <string_view>

#include "base/memory.hpp"
#include "tools/support/reference.hpp"

namespace venturi::support {

enum class Pattern : u8 {
  send,      ///< From each even rank to the next.
  sendrecv,  ///< Round a ring.
  allreduce,
  allgather,
  reducescatter,
  alltoall,
  alltoallv,
  broadcast,
  reduce,
  gather,
  scatter,
};

inline constexpr std::array<std::string_view, 11> pattern_names = {
    "send",      "sendrecv",  "allreduce", "allgather", "reducescatter", "alltoall",
    "alltoallv", "broadcast", "reduce",    "gather",    "scatter"};

inline std::string_view name_of(Pattern pattern) {
  return pattern_names.at(static_cast<size_t>(pattern));
}

inline constexpr int nobody = -1;

/// A range of a rank's output.
struct Piece {
  size_t offset;
  size_t bytes;
  int from;  ///< `nobody` for a reduction of all ranks' inputs.
  size_t from_offset;
};

/// A rank's buffers. In place, both start at their offset in one.
struct Layout {
  size_t input_bytes = 0;
  size_t output_bytes = 0;
  size_t input_offset = 0;
  size_t output_offset = 0;
};

struct Buffers {
  const u8* input;
  u8* output;
  CUstream_st* stream = nullptr;
  const u8* late_factor = nullptr;  ///< Where the rank's factor is, if not in the call.
  const u8* base = nullptr;         ///< Of the output.
  const u8* sent_base = nullptr;    ///< Of the input of a send.
};

/// One side of an all-to-all, in elements by peer.
struct Shares {
  std::vector<size_t> counts;
  std::vector<size_t> offsets;
};

struct Call {
  Pattern pattern{};
  int ranks = 1;
  size_t count = 0;  ///< As the API takes it. `alltoallv` sends a peer 0, 1 or 2 times as many.
  ElementType type{};
  ReduceOp op{};
  int root = 0;              ///< In `alltoallv` it shifts the counts.
  std::vector<u64> factors;  ///< By rank, for `premul_sum`.
  bool is_delta = false;

  [[nodiscard]] bool reduces() const;
  [[nodiscard]] bool can_be_in_place() const;
  [[nodiscard]] bool can_be_delta() const;

  /// How many times `count` the message has.
  [[nodiscard]] size_t blocks() const;
  [[nodiscard]] size_t bytes() const { return blocks() * count * element_bytes(type); }

  /// For `send` and `sendrecv`. Either can be `nobody`.
  [[nodiscard]] int receiver_of(int rank) const;
  [[nodiscard]] int sender_to(int rank) const;

  /// For both kinds of all-to-all. In `alltoallv`, what is received lies in falling rank order.
  [[nodiscard]] Shares sent_by(int rank) const;
  [[nodiscard]] Shares received_by(int rank) const;

  [[nodiscard]] Layout layout(int rank, bool in_place = false) const;
  [[nodiscard]] std::vector<Piece> pieces(int rank) const;
  [[nodiscard]] Reduction reduction(std::vector<u64> hosts, std::vector<u64> islands = {}) const;

  /// What `rank`'s output must hold. The other arguments are by rank, as in a Reduction.
  [[nodiscard]] Bytes reference(int rank, std::span<const Bytes> inputs,
                                const std::vector<u64>& hosts,
                                const std::vector<u64>& islands = {}) const;
};

}  // namespace venturi::support
