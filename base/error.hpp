// The one exception type of the library. The C API turns it into a result code and a message.
#pragma once

#include <exception>
#include <sstream>
#include <string>

namespace venturi {

/// The values are those of venturiResult_t.
enum class Status : int {
  success = 0,
  cuda_error = 1,
  system_error = 2,
  internal_error = 3,
  invalid_argument = 4,
  invalid_usage = 5,
  remote_error = 6,
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

class Error : public std::exception {
 public:
  template <class... Parts>
  explicit Error(Status status, const Parts&... parts)
      : message_(concat(parts...)), status_(status) {}

  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }
  [[nodiscard]] Status status() const noexcept { return status_; }

 private:
  std::string message_;
  Status status_;
};

/// The exception being handled, whatever its type. Call it only in a catch block.
Error current_error();

[[noreturn]] void throw_no_cuda();

/// A system error that names `action` and the text of errno.
Error errno_error(const std::string& action);

[[noreturn]] void throw_errno(const std::string& action);

}  // namespace venturi
