// From which size Venturi takes each kind of operation.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "base/portable.hpp"

namespace venturi {

/// It can be copied as bytes.
struct Verdict {
  /// `send` also stands for what is made of sends, by the size of one of them.
  enum Kind : u8 { allreduce, reducescatter, allgather, broadcast, reduce, send };
  static constexpr std::array<std::string_view, 6> kind_names = {
      "allreduce", "reducescatter", "allgather", "broadcast", "reduce", "send"};
  static constexpr u64 never = ~u64{0};

  std::array<u64, kind_names.size()> from_bytes{};

  /// For all kinds.
  static Verdict from(u64 bytes) {
    Verdict verdict;
    verdict.from_bytes.fill(bytes);
    return verdict;
  }

  [[nodiscard]] bool takes(Kind kind, u64 bytes) const { return bytes >= from_bytes.at(kind); }
  [[nodiscard]] bool ever_takes(Kind kind) const { return from_bytes.at(kind) != never; }
  [[nodiscard]] u64 least_bytes() const { return std::ranges::min(from_bytes); }

  bool operator==(const Verdict&) const = default;
};

/// Such as "never", "1M" or "all=1M,send=64K,reduce=never". A kind that is left out is never taken.
/// Throws an invalid-argument error that starts with `what`.
Verdict parse_verdict(std::string_view what, std::string_view text);

/// What parse_verdict() reads.
std::string to_text(const Verdict& verdict);

/// What parse_bytes() reads, such as 64K.
std::string size_to_text(u64 bytes);

}  // namespace venturi
