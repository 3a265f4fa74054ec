// What is the same for the deltas of all a job's tiles.
#pragma once

#include "codec/job.hpp"

namespace venturi::codec {

struct DeltaRules {
  u32 element_bytes;
  bool has_only_floats;  ///< A delta has only the float scheme to beat, whose size has a bound.
  bool has_unknown_type;

  /// `candidates` are those of the processor that encodes.
  static VENTURI_SHARED DeltaRules of(ElementType type, SchemeSet candidates) {
    return {venturi::element_bytes(type),
            candidates == only(Scheme::floats) && is_float(type) && type != ElementType::f64,
            is_bytes(type)};
  }
};

}  // namespace venturi::codec
