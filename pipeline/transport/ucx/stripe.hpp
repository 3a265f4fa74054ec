// What UcxStripe and UcxPath are, for the code that has UCX.
#pragma once

#include "pipeline/transport/ucx/proxy.hpp"

namespace venturi {

/// How long a farewell, and then the closing of the connections, may take.
inline constexpr double parting_seconds = 0.5;

/// One direction of a path.
struct UcxWay {
  std::shared_ptr<UcxProxy> proxy;  ///< It shares the ownership of its stripe.
  std::shared_ptr<const UcxConnection> connection;
};

struct OpenUcxPath final : UcxPath {
  std::array<UcxWay, 2> ways;  ///< By direction.

  [[nodiscard]] bool is_up() const override;
};

}  // namespace venturi
