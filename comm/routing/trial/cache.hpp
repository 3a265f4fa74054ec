// Keeps findings for a process's other communicators, and on disk for later runs. The first finding
// for a placement stays, so that a job gets the same bits each time.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "comm/routing/trial/finding.hpp"

namespace venturi {

/// `venturi` in XDG_CACHE_HOME, or in ~/.cache. Empty without either.
std::filesystem::path cache_folder();

/// A file that is damaged, or that is of another release or placement, counts as absent.
std::optional<Finding> recall_finding(u64 key);

/// Unless there is one for `key`. Returns whether the disk has one now.
bool keep_finding(u64 key, const Finding& finding);

/// Those on disk, the newest first.
std::vector<Finding> kept_findings();

}  // namespace venturi
