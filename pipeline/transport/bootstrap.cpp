#include "pipeline/transport/bootstrap.hpp"

#include "base/error.hpp"

namespace venturi {

void throw_start_up_timeout(const Deadline& deadline) {
  throw Error(Status::remote_error, "timed out after ", deadline.limit_seconds(),
              " s (VENTURI_TIMEOUT) waiting for the other ranks to create the communicator");
}

void Bootstrap::together(const std::function<void()>& step) {
  struct Report {
    Status status = Status::success;
    FixedText<400> message;
  };
  Report mine;
  try {
    step();
  } catch (...) {
    const Error error = current_error();
    mine = {error.status(), FixedText<400>(error.what())};
  }
  const std::vector<Report> all = gather(mine);
  if (mine.status != Status::success) throw Error(mine.status, mine.message.str());
  for (size_t other = 0; other < all.size(); ++other) {
    if (all[other].status == Status::success) continue;
    throw Error(all[other].status, "on rank ", other, ": ", all[other].message.str());
  }
}

}  // namespace venturi
