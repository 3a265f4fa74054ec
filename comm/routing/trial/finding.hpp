// What a trial has found about one placement of ranks.
#pragma once

#include "base/verdict.hpp"
#include "pipeline/plan/operation.hpp"
#include "pipeline/transport/bootstrap.hpp"

namespace venturi {

/// Whatever is made of messages from one rank to another counts as a send.
Verdict::Kind verdict_kind_of(OperationKind kind);

/// It can be copied as bytes.
struct Finding {
  /// In GB/s, at the largest size that was tried.
  struct Rates {
    u64 bytes = 0;  ///< 0 if the kind was not tried.
    double ours = 0;
    double stock = 0;
  };

  enum class Source : u64 { trial, cache, option };

  Verdict verdict = Verdict::from(Verdict::never);
  std::array<Rates, Verdict::kind_names.size()> rates{};
  double link_gbps = 0;    ///< What a rank sent in the stock library's all-gather, in Gbit/s.
  FixedText<120> subject;  ///< Such as "2 ranks on 2 hosts, ucx beside NCCL 2.28.9".
  Source source = Source::trial;

  /// Two lines, or one if it has no rates. Each starts with `indent`.
  [[nodiscard]] std::string describe(const std::string& indent) const;
};

}  // namespace venturi
