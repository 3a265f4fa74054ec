// What a caller asked for.
#pragma once

#include <string>

#include "base/device.hpp"
#include "base/element_type.hpp"
#include "pipeline/plan.hpp"

namespace venturi {

/// `copy` is a send to the rank itself, paired with its receive.
enum class OperationKind : u8 { send, recv, copy, allreduce };

/// The fixed-size header that opens an operation. Its ranks compare theirs before any data moves.
struct Signature {
  u64 count = 0;
  OperationKind kind{};
  ElementType type{};
  ReduceOp op{};
  u8 reserved[5] = {};

  [[nodiscard]] VENTURI_SHARED u64 bytes() const { return count * element_bytes(type); }

  /// The kind of operation that another rank must call for this one to complete.
  [[nodiscard]] VENTURI_SHARED OperationKind counterpart() const {
    if (kind == OperationKind::send) return OperationKind::recv;
    return kind == OperationKind::recv ? OperationKind::send : kind;
  }

  [[nodiscard]] VENTURI_SHARED bool agrees_with(const Signature& other) const {
    return other.kind == counterpart() && other.count == count && other.type == type &&
           other.op == op;
  }
};

static_assert(sizeof(Signature) == 16);

/// Such as "send of 4 f32 elements (16 bytes)".
std::string describe(const Signature& signature);

/// The message for two ranks whose signatures disagree.
std::string describe_mismatch(int rank, const Signature& ours, int peer, const Signature& theirs);

inline constexpr int every_rank = -1;

struct Operation {
  Signature signature;
  int peer = every_rank;
  const u8* input = nullptr;
  u8* output = nullptr;
  Location input_location;
  Location output_location;
  CUstream_st* stream = nullptr;

  /// Where a port that is no ring starts. Only outputs are written.
  [[nodiscard]] u8* address_of(const Port& port) const {
    return (port.kind == Port::Kind::input ? const_cast<u8*>(input) : output) + port.offset;
  }

  /// Whether `other`, a rank that is not this one, takes part.
  [[nodiscard]] bool involves(int other) const { return peer == every_rank || peer == other; }
};

}  // namespace venturi
