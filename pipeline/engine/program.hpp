// A communicator's plan of a group as flat bytes, with buffers resolved, which a kernel can take
// and read.
#pragma once

#include <vector>

#include "pipeline/engine/endpoint.hpp"

namespace venturi::engine {

struct FlatPort {
  u8* buffer;  ///< Null for a ring.
  RingId ring;
};

struct FlatStage {
  Signature signature;
  const u8* late_factor;
  u64 bytes;
  codec::Scaling scaling;
  u32 operation;
  u32 fence;
  u32 first_port;  ///< The sources, and then the sinks.
  u16 sources;
  u16 sinks;
  bool forwards;
  codec::BaseUse base_use;
  bool has_feed;
  FeedId feed;
  const u8* base;
};

struct FlatLane {
  u64 bytes;  ///< Of all its stages.
  u32 first_stage;
  u32 end_stage;
  bool is_collective;
};

/// The communicator that a program is for.
struct Member {
  Endpoint* endpoint;
  u64 call;   ///< For Endpoint::report().
  u32 peers;  ///< As Geometry has them.
  bool is_traced;
};

/// The head of a program. Its lanes, stages and ports follow, in that order.
struct Program {
  Member member;
  u32 lane_count;
  u32 stage_count;

  [[nodiscard]] VENTURI_SHARED const FlatLane* lanes() const {
    return reinterpret_cast<const FlatLane*>(this + 1);
  }
  [[nodiscard]] VENTURI_SHARED const FlatStage* stages() const {
    return reinterpret_cast<const FlatStage*>(lanes() + lane_count);
  }
  [[nodiscard]] VENTURI_SHARED const FlatPort* ports() const {
    return reinterpret_cast<const FlatPort*>(stages() + stage_count);
  }
};

class ProgramBuilder {
 public:
  ProgramBuilder(const Member& member, const Batch& batch);

  /// In words, which aligns it.
  [[nodiscard]] std::vector<u64> build() const;

  [[nodiscard]] u64 tiles() const { return tiles_; }
  [[nodiscard]] bool reduces() const { return reduces_; }
  [[nodiscard]] bool has_feeds() const;

 private:
  void add_stage(const Stage& stage, const Batch& batch);

  Member member_;
  std::vector<FlatLane> lanes_;
  std::vector<FlatStage> stages_;
  std::vector<FlatPort> ports_;
  u64 tiles_ = 0;
  bool reduces_ = false;
};

}  // namespace venturi::engine
