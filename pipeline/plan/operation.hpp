// What a caller asked for.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "base/device.hpp"
#include "base/element_type.hpp"
#include "pipeline/plan/plan.hpp"

namespace venturi {

enum class OperationKind : u8 {
  send,
  recv,
  copy,  ///< A send to the rank itself, paired with its receive.
  allreduce,
  allgather,
  reducescatter,
  broadcast,
  reduce,
  alltoall,
  gather,
  scatter,
  swap,  ///< What an all-to-all with per-peer counts sends to one peer and receives from it.
};

inline constexpr size_t operation_kinds = static_cast<size_t>(OperationKind::swap) + 1;

const char* name_of(OperationKind kind);

inline bool is_reduction(OperationKind kind) {
  using enum OperationKind;
  return kind == allreduce || kind == reducescatter || kind == reduce;
}

/// Whether it is made of messages from one rank to another.
inline bool is_point_to_point(OperationKind kind) {
  using enum OperationKind;
  return !is_reduction(kind) && kind != allgather && kind != broadcast;
}

inline bool has_root(OperationKind kind) {
  using enum OperationKind;
  return kind == broadcast || kind == reduce || kind == gather || kind == scatter;
}

/// The fixed-size header that opens an operation. Its ranks compare theirs before any data moves.
struct Signature {
  u64 count = 0;     ///< As the call has it. In a swap, what is sent.
  u64 expected = 0;  ///< In a swap, what is received.
  u64 factor = 0;    ///< The bits of this rank's factor in a `premul_sum`. Ranks may differ in it.
  int root = 0;
  OperationKind kind{};
  ElementType type{};
  ReduceOp op{};
  /// Its ends match by their bytes, and `type` only guides the encoder.
  bool is_untyped : 1 = false;
  bool has_base : 1 = false;  ///< Its call takes one. A rank can still be without.
  u8 part_of : 6 = 0;         ///< The OperationKind of the call that a send is counted for.

  [[nodiscard]] VENTURI_SHARED u64 bytes() const { return count * element_bytes(type); }

  /// The kind of operation that another rank must call for this one to complete.
  [[nodiscard]] VENTURI_SHARED OperationKind counterpart() const {
    if (kind == OperationKind::send) return OperationKind::recv;
    return kind == OperationKind::recv ? OperationKind::send : kind;
  }

  [[nodiscard]] VENTURI_SHARED bool agrees_with(const Signature& other) const {
    if (other.kind != counterpart() || other.root != root || other.has_base != has_base)
      return false;
    if (is_untyped) return other.bytes() == bytes();
    const bool counts_agree = kind == OperationKind::swap
                                  ? other.count == expected && other.expected == count
                                  : other.count == count;
    return counts_agree && other.type == type && other.op == op;
  }
};

static_assert(sizeof(Signature) == 32);

/// Such as "send of 4 f32 elements (16 bytes)".
std::string describe(const Signature& signature);

/// The message for two ranks whose signatures disagree.
std::string describe_mismatch(int rank, const Signature& ours, int peer, const Signature& theirs);

inline constexpr int every_rank = -1;

/// A buffer of the caller's. It is empty if this rank does not use it.
template <class Byte>
struct CallerBuffer {
  Byte* data = nullptr;
  u64 bytes = 0;
  Location location;
};

/// Bytes within a buffer.
struct BufferRange {
  u64 offset;
  u64 bytes;
};

struct Operation {
  Signature signature;
  int peer = every_rank;
  CallerBuffer<const u8> input;
  CallerBuffer<u8> output;
  const u8* late_factor = nullptr;  ///< If set, the factor is read from here when the work runs.
  CUstream_st* stream = nullptr;
  CallerBuffer<const u8> base;  ///< An earlier version of what the receivers get.
  /// By owner, for an all-gather or a reduce-scatter whose pieces differ in size or lie apart. Its
  /// signature then counts the elements of all. Only the plan reads them.
  std::span<const BufferRange> pieces;

  /// Where a port that is no ring starts. Only outputs are written.
  [[nodiscard]] u8* address_of(const Port& port) const {
    return (port.kind == Port::Kind::input ? const_cast<u8*>(input.data) : output.data) +
           port.offset;
  }

  /// Whether `other`, a rank that is not this one, takes part.
  [[nodiscard]] bool involves(int other) const { return peer == every_rank || peer == other; }
};

/// One communicator's share of a group.
struct Batch {
  std::vector<Operation> operations;
  Plan plan;
  std::vector<CUstream_st*> streams;  ///< Each once. None on a rank without a GPU.
  bool has_history = false;
};

inline void add_stream(CUstream_st* stream, std::vector<CUstream_st*>& streams) {
  if (std::ranges::count(streams, stream) == 0) streams.push_back(stream);
}

}  // namespace venturi
