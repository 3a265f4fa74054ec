// What a finding holds for: the ranks' places, their equipment, the releases and the settings. No
// name of a host is part of it, so a job that is given other nodes of a cluster keeps its verdict.
#pragma once

#include <optional>

#include "base/options.hpp"
#include "comm/routing/trial/finding.hpp"

namespace venturi {

class TrialPlacement {
 public:
  /// Collective. `stock` names the stock library's release, `links` what joins the ranks, and
  /// `details` whatever else counts on this rank.
  TrialPlacement(Bootstrap& bootstrap, const Options& options, int device, const std::string& stock,
                 const std::string& links, const std::string& details = "");

  [[nodiscard]] const std::string& subject() const { return subject_; }

  /// Collective. That of the lowest rank which has one. Those that have none keep it too.
  [[nodiscard]] std::optional<Finding> recall() const;

  /// Collective. Returns the one that later runs will get, which may be another communicator's.
  [[nodiscard]] Finding keep(Finding finding) const;

 private:
  Bootstrap& bootstrap_;
  LogLevel log_;
  u64 key_ = 0;
  std::string subject_;
};

}  // namespace venturi
