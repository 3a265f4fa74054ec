#include "dropin/nccl/creation.hpp"

#include <algorithm>
#include <thread>

#include "base/stream_reserve.hpp"
#include "dropin/nccl/registry.hpp"

namespace venturi::dropin {
namespace {

/// How far NCCL is with it. A parent's error does not count: a shrink is made to escape one.
ncclResult_t progress_of(const Creation& creation) {
  if (creation.parent && creation.parent->stock_state() == ncclInProgress) return ncclInProgress;
  return creation.made->handle() == nullptr ? ncclInternalError : creation.made->stock_state();
}

void finish(Creation& creation, bool ready) {
  if (ready) {
    creation.made->prepare();
  } else {
    creation.made->do_without(Outcome::no_link);
  }
  if (!creation.parent || !creation.parent->is_aborted()) {
    creation.publish();
  } else if (!creation.published && creation.made->handle() != nullptr) {
    nccl().ncclCommAbort(
        creation.made->handle());  // The program cannot, and a gather may be waiting.
  }
  if (creation.parent) creation.parent->remove_child(creation.made);
}

void await_and_finish(Creation creation) {
  const Inside inside;
  ncclResult_t progress = ncclInProgress;
  for (const Deadline idle(0); (progress = progress_of(creation)) == ncclInProgress;) idle.pause();
  finish(creation, progress == ncclSuccess);
}

}  // namespace

void Creation::publish() {
  if (published || made->handle() == nullptr) return;
  published = true;
  enlist(made);
  std::atomic_ref(*destination).store(made->handle());
}

void prepare_device(int device) noexcept {
  if (device == no_device) return;
  try {
    const DeviceScope scope(device);
    reserve_streams();
    engine::load_kernels();
  } catch (...) {
    // The set-up meets the same error, and there all ranks learn of it.
    say_once(LogLevel::info, current_error().what());
  }
}

void complete(std::vector<Creation> creations, ncclResult_t result) {
  const bool blocks =
      result == ncclSuccess && std::ranges::none_of(creations, [](const Creation& creation) {
        return progress_of(creation) == ncclInProgress;
      });
  for (Creation& creation : creations) {
    creation.publish();
    if (creation.parent) creation.parent->add_child(creation.made, blocks || has_failed(result));
  }
  if (has_failed(result)) {
    for (Creation& creation : creations) finish(creation, false);
    return;
  }
  if (blocks && creations.size() == 1) return await_and_finish(creations.front());
  // Several may be ranks of one communicator, which wait for each other.
  std::vector<std::jthread> threads;
  for (Creation& creation : creations) {
    threads.emplace_back(await_and_finish, std::move(creation));
    if (!blocks) threads.back().detach();
  }
}

}  // namespace venturi::dropin
