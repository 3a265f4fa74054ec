#include "comm/dropin/mpi/companion.hpp"

#include <list>

#include "comm/mpi_origin.hpp"

namespace venturi::dropin {
namespace {

/// MPI tells us of a communicator's end through an attribute, and of its own through one on
/// MPI_COMM_SELF, which it deletes while it still works.
class Companions {
 public:
  static Companions& instance() {
    static auto* const companions = new Companions;
    return *companions;
  }

  MpiCompanion& of(MPI_Comm comm) {
    void* value = nullptr;
    int found = 0;
    check_mpi(PMPI_Comm_get_attr(comm, key_, static_cast<void*>(&value), &found),
              "MPI_Comm_get_attr");
    if (found != 0) return *static_cast<MpiCompanion*>(value);
    const std::lock_guard lock(mutex_);
    check_mpi(PMPI_Comm_set_attr(comm, key_, &all_.emplace_back()), "MPI_Comm_set_attr");
    return all_.back();
  }

 private:
  Companions() {
    int end_key = MPI_KEYVAL_INVALID;
    check_mpi(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &key_, nullptr),
              "MPI_Comm_create_keyval");
    check_mpi(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &end_key, nullptr),
              "MPI_Comm_create_keyval");
    check_mpi(PMPI_Comm_set_attr(MPI_COMM_SELF, end_key, nullptr), "MPI_Comm_set_attr");
  }

  static int on_free(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*state*/) {
    static_cast<MpiCompanion*>(value)->close();
    const std::lock_guard lock(instance().mutex_);
    instance().all_.remove_if([&](const MpiCompanion& companion) { return &companion == value; });
    return MPI_SUCCESS;
  }

  static int on_finalize(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*state*/) {
    for (MpiCompanion& companion : instance().all_) {
      companion.close();
      companion.has_failed = true;  // Another library's handler may still make calls.
    }
    return MPI_SUCCESS;
  }

  int key_ = MPI_KEYVAL_INVALID;
  std::mutex mutex_;
  std::list<MpiCompanion> all_;
};

}  // namespace

MpiCompanion& MpiCompanion::of(MPI_Comm comm) { return Companions::instance().of(comm); }

void MpiCompanion::create(MPI_Comm comm, int device) {
  close();
  const auto make_origin = [&](double timeout_seconds) {
    Origin origin = origin_of(std::make_shared<MpiCommunicator>(comm, timeout_seconds));
    origin.device = device;
    return origin;
  };
  const auto options_for_mpi = [&] {
    Options options = read_options();
    options.link = LinkKind::mpi;
    options.drop_in = false;  // It gets only the calls that it is to run.
    options.memory = device == no_device ? MemoryUse::host : MemoryUse::automatic;
    idle_stream = make_own_stream(device);
    return options;
  };
  try {
    communicator = std::make_shared<Communicator>(make_origin, options_for_mpi);
  } catch (const Error& error) {
    say_once(LogLevel::warn, concat("a communicator is left to MPI: ", error.what()));
    has_failed = true;
  }
}

void MpiCompanion::close() noexcept {
  communicator.reset();
  idle_stream.reset();
  meter = {};
}

}  // namespace venturi::dropin
