#include "base/error.hpp"

#include <cerrno>
#include <new>
#include <system_error>

namespace venturi {

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error(Status::system_error, "out of host memory");
  } catch (const std::system_error& error) {
    return Error(Status::system_error, error.what());
  } catch (const std::exception& error) {
    return Error(Status::internal_error, error.what());
  } catch (...) {
    return Error(Status::internal_error, "an exception of unknown type");
  }
}

void throw_no_cuda() {
  throw Error(Status::invalid_usage, "this build of Venturi has no CUDA support");
}

void throw_errno(const std::string& action) {
  const int code = errno;
  throw Error(Status::system_error, action, ": ", std::generic_category().message(code));
}

}  // namespace venturi
