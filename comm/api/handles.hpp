// What every function of the C API goes through: handles, configs, and errors as result codes.
#pragma once

#include <venturi.h>

#include <functional>
#include <memory>

#include "comm/communicator.hpp"

namespace venturi {

/// A handle is a number that is never used twice, so a stale one is an error and not a crash.
venturiComm_t register_communicator(std::shared_ptr<Communicator> communicator);

/// Throws for a null handle, and for one that is not alive.
std::shared_ptr<Communicator> find_communicator(venturiComm_t handle);

void unregister_communicator(venturiComm_t handle);

/// Copies the config now. The function reads the environment, and throws for a bad value in either.
std::function<Options()> options_reader(const venturiConfig_t* config);

/// Records the exception being handled for venturiGetLastError, and returns its code.
venturiResult_t report_current_error(const char* function, venturiComm_t handle) noexcept;

/// The last error of a live communicator, and otherwise of this thread.
const char* last_error_text(venturiComm_t handle) noexcept;

template <class Body>
venturiResult_t guarded(const char* function, venturiComm_t handle, Body body) noexcept {
  try {
    body();
    return venturiSuccess;
  } catch (...) {
    return report_current_error(function, handle);
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(Status::invalid_argument, name, " is a null pointer");
  return *pointer;
}

}  // namespace venturi
