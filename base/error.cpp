#include "base/error.hpp"

#include <sys/resource.h>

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

Error errno_error(const std::string& action) {
  const int code = errno;
  std::string cause = std::generic_category().message(code);
  if (rlimit open_files{}; code == EMFILE && getrlimit(RLIMIT_NOFILE, &open_files) == 0) {
    cause += concat(" (the limit, ulimit -n, is ", open_files.rlim_cur, ')');
  }
  return Error(Status::system_error, action, ": ", cause);
}

void throw_errno(const std::string& action) { throw errno_error(action); }

}  // namespace venturi
