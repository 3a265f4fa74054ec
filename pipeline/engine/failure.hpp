// Why a rank stopped, in a form that a kernel can write and a peer can read.
#pragma once

#include "base/atomics.hpp"
#include "base/error.hpp"
#include "codec/frame.hpp"
#include "pipeline/plan/operation.hpp"

namespace venturi::engine {

inline constexpr int nobody = -1;

/// It can be copied as bytes. Until it has a kind, it describes a wait.
struct Failure {
  enum class Kind : u16 {
    mismatch,
    corrupt_frame,
    timeout,
    aborted,
    departed,  ///< Destroyed its communicator.
    unreachable,
  };
  enum class Phase : u16 { transfer, stream, joining, last_frames };

  Kind kind;
  int rank;           ///< Where it happened.
  int peer = nobody;  ///< The one that it was waiting for.
  Phase phase;
  codec::Fault fault;
  u64 done_bytes;
  u64 stage_bytes;
  Signature ours;
  Signature theirs;
};

/// A failure that one writer posts once.
struct alignas(128) Notice {
  u64 posted;
  Failure failure;

  VENTURI_SHARED void post(const Failure& what) {
    failure = what;
    store_release(posted, 1);
  }

  [[nodiscard]] VENTURI_SHARED bool is_posted() const { return load_acquire(posted) != 0; }
};

/// Such as "rank 1 to join the send of 4 f32 elements (16 bytes)".
std::string describe_wait(const Failure& wait);

/// A failure as the error that `rank` reports.
Error to_error(const Failure& failure, int rank);

}  // namespace venturi::engine
