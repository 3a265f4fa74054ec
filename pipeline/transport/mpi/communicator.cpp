#include "base/error.hpp"
#include "base/waiting.hpp"
#include "pipeline/transport/mpi/mpi.hpp"

namespace venturi {

MpiCommunicator::MpiCommunicator(MPI_Comm original, double timeout_seconds)
    : timeout_seconds_(timeout_seconds) {
  // MPI itself would end the process for these.
  if (!mpi_is_running()) {
    throw Error(Status::invalid_usage, "MPI is not initialised, or is finalised already");
  }
  if (original == MPI_COMM_NULL || original == MPI_Comm{}) {
    throw Error(Status::invalid_argument, "the MPI communicator is null");
  }
  int between_groups = 0;
  check_mpi(MPI_Comm_test_inter(original, &between_groups), "MPI_Comm_test_inter");
  if (between_groups != 0) {
    throw Error(Status::invalid_argument, "the MPI communicator is an intercommunicator");
  }
  // A request that times out cannot be cancelled, so what it writes to is leaked.
  auto duplicate = std::make_unique<MPI_Comm>(MPI_COMM_NULL);
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Comm_idup(original, duplicate.get(), &request), "MPI_Comm_idup");
  MPI_Comm* const pending = duplicate.release();
  wait(request);
  duplicate.reset(pending);
  handle_ = *duplicate;
  MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
  MPI_Comm_rank(handle_, &rank_);
  MPI_Comm_size(handle_, &ranks_);
}

MpiCommunicator::~MpiCommunicator() {
  if (handle_ != MPI_COMM_NULL && mpi_is_running()) MPI_Comm_free(&handle_);
}

MpiPeers MpiCommunicator::peers() {
  MpiPeers peers{.comm = handle_, .rank = rank_};
  for (int rank = 0; rank < ranks_; ++rank) peers.addresses.push_back({.rank = rank});
  peers.abandon = [self = shared_from_this()] { self->abandon(); };
  return peers;
}

std::shared_ptr<MpiCommunicator> MpiCommunicator::split(int color, int key) const {
  MPI_Comm part = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split(handle_, color < 0 ? MPI_UNDEFINED : color, key, &part),
            "MPI_Comm_split");
  if (part == MPI_COMM_NULL) return nullptr;
  const std::unique_ptr<MPI_Comm, int (*)(MPI_Comm*)> owner(&part, MPI_Comm_free);
  return std::make_shared<MpiCommunicator>(part, timeout_seconds_);
}

void MpiCommunicator::gather_bytes(const void* mine, void* all, size_t bytes_each) {
  auto records = std::make_unique<std::vector<u8>>(bytes_each * static_cast<size_t>(ranks_));
  std::memcpy(records->data() + bytes_each * static_cast<size_t>(rank_), mine, bytes_each);
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, records->data(),
                           static_cast<int>(bytes_each), MPI_BYTE, handle_, &request),
            "MPI_Iallgather");
  std::vector<u8>* const pending = records.release();
  wait(request);
  records.reset(pending);
  std::memcpy(all, records->data(), records->size());
}

void MpiCommunicator::wait(MPI_Request& request) {
  const Deadline deadline(timeout_seconds_);
  for (int done = 0;; deadline.pause()) {
    check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    if (done != 0) return;
    if (deadline.expired()) {
      abandon();
      throw_start_up_timeout(deadline);
    }
  }
}

}  // namespace venturi
