// The way to each peer, and the count of what went that way.
#pragma once

#include "base/atomics.hpp"
#include "codec/job.hpp"
#include "pipeline/plan/operation.hpp"

namespace venturi {

struct Route {
  LinkKind link{};  ///< `automatic` if there are no rings.
  bool leaves_host = false;
  codec::Allowed allowed;
  /// A GPU's lane that has less to send leaves it raw under `auto`: coding would take longer than
  /// it saves.
  u64 least_coded_bytes = 0;
};

struct Volume {
  u64 raw_bytes = 0;
  u64 wire_bytes = 0;  ///< Frames and their headers.

  VENTURI_SHARED void add(const Volume& more) {
    add_relaxed(raw_bytes, more.raw_bytes);
    add_relaxed(wire_bytes, more.wire_bytes);
  }
};

struct HistoryCounts {
  Volume coded;          ///< What was sent against a mirror.
  u64 missed_bytes = 0;  ///< Sent or received, that would have been with more memory.
  u64 held_bytes = 0;    ///< Of the pool.
  u64 wanted_bytes = 0;  ///< That would hold all that repeats.
};

/// What a rank has sent to others. Several threads can use it at once.
struct Traffic {
  static constexpr size_t links = link_names.size();

  Volume by_link[links];
  Volume by_kind[operation_kinds];
  Volume network;       ///< The part of that which went to other hosts.
  u64 delta_bytes = 0;  ///< The raw bytes that went as deltas.
  HistoryCounts history;

  VENTURI_SHARED void add(const Route& route, const Signature& signature, const Volume& more) {
    const bool is_send = signature.kind == OperationKind::send;
    by_kind[is_send ? signature.part_of : static_cast<u8>(signature.kind)].add(more);
    by_link[static_cast<size_t>(route.link)].add(more);
    if (route.leaves_host) network.add(more);
  }

  [[nodiscard]] VENTURI_SHARED Traffic read() const {
    Traffic copy;
    zip(copy, *this, [](u64& to, const u64& from) { to = load_relaxed(from); });
    return copy;
  }

  /// Most counts stay 0, and so need not cross PCIe.
  VENTURI_SHARED void write(const Traffic& counts) {
    zip(*this, counts, [](u64& to, const u64& from) {
      if (const u64 count = load_relaxed<Scope::device>(from); count != 0) store_relaxed(to, count);
    });
  }

  VENTURI_SHARED void subtract(const Traffic& earlier) {
    zip(*this, earlier, [](u64& to, const u64& from) { to = to > from ? to - from : 0; });
  }

 private:
  template <class Assign>
  static VENTURI_SHARED void zip(Traffic& to, const Traffic& from, Assign assign) {
    assign(to.delta_bytes, from.delta_bytes);
    const auto zip_volumes = [&](Volume& target, const Volume& source) {
      assign(target.raw_bytes, source.raw_bytes);
      assign(target.wire_bytes, source.wire_bytes);
    };
    for (size_t i = 0; i < links; ++i) zip_volumes(to.by_link[i], from.by_link[i]);
    for (size_t i = 0; i < operation_kinds; ++i) zip_volumes(to.by_kind[i], from.by_kind[i]);
    zip_volumes(to.network, from.network);
    zip_volumes(to.history.coded, from.history.coded);
    assign(to.history.missed_bytes, from.history.missed_bytes);
    assign(to.history.held_bytes, from.history.held_bytes);
    assign(to.history.wanted_bytes, from.history.wanted_bytes);
  }
};

}  // namespace venturi
