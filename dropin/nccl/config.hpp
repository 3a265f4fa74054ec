// What a program asks of NCCL by its configs. Their layouts are spelt out here as of release 2.32,
// since we may be built with an earlier header.
#pragma once

#include <string>

#include "comm/fallback/nccl_settings.hpp"

namespace venturi::dropin {

/// What of a communicator's config concerns us.
class Config {
 public:
  Config() = default;

  /// Of an ncclConfig_t, which may be null or invalid.
  explicit Config(const void* config);

  /// With the environment's. Throws, naming it, for a setting that only NCCL can honour.
  [[nodiscard]] NcclSettings settings() const;

 private:
  std::string unhonoured_;
  bool names_network_ = false;
  size_t min_blocks_ = 0;
  size_t max_blocks_ = 0;
  size_t send_channels_ = 0;
};

/// Whether an ncclCollConfig_t, which may be null, makes its collective another than the plain one.
bool changes_collective(const void* config);

/// After NCCL has taken an ncclEncryptionConfig_t.
void note_encryption(const void* config);

/// Whether the program has ever turned encryption on.
bool wants_encryption();

}  // namespace venturi::dropin
