// The floating-point modes that frames and reductions are specified for.
#pragma once

#include <cfenv>

namespace venturi::codec::cpu {

/// While it lives, the thread rounds to nearest and keeps subnormals, whatever the program set.
class DefaultRounding {
 public:
  DefaultRounding() {
    std::fegetenv(&caller_environment_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultRounding() { std::fesetenv(&caller_environment_); }
  DefaultRounding(const DefaultRounding&) = delete;
  DefaultRounding& operator=(const DefaultRounding&) = delete;

 private:
  std::fenv_t caller_environment_{};
};

}  // namespace venturi::codec::cpu
