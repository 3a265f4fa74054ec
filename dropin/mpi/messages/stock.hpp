// Sends and receives as the program's MPI makes them. Each returns MPI's code.
#pragma once

#include <atomic>

#include "dropin/mpi/buffers.hpp"

namespace venturi::dropin::messages {

/// The arguments of a send or a receive.
struct Message {
  MpiBuffer buffer;
  int peer;
  int tag;
  MPI_Comm comm;

  /// Otherwise MPI has an error for it, or nothing to do.
  [[nodiscard]] bool moves_data() const {
    return peer != MPI_PROC_NULL && buffer.count >= 0 && buffer.type != MPI_DATATYPE_NULL &&
           buffer.type != MPI_Datatype{};
  }

  /// Whether a receive of it matches such a message.
  [[nodiscard]] bool takes(int source, int its_tag) const {
    return (peer == MPI_ANY_SOURCE || peer == source) && (tag == MPI_ANY_TAG || tag == its_tag);
  }

  [[nodiscard]] Message in(const MpiBuffer& other) const { return {other, peer, tag, comm}; }
};

inline MpiBuffer bytes_at(const void* start, u64 bytes) {
  return {start, static_cast<MPI_Count>(bytes), MPI_BYTE, 1};
}

/// A ready send goes as a standard one, since its receive may still be with us.
enum class Mode : u8 { standard, synchronous, buffered, ready };

int stock_send(const Message& message, Mode mode);
int stock_receive(const Message& message, MPI_Status* status);
/// For counts that fit an int.
int stock_send_and_receive(const Message& sent, const Message& received, MPI_Status* status);

int post_send(const Message& message, Mode mode, MPI_Request* request);
int post_receive(const Message& message, MPI_Request* request);
int post_matched_receive(const MpiBuffer& buffer, MPI_Message* matched, MPI_Request* request);

// Each makes a persistent request, for which MPI checks the arguments as it would for the call.
int prepare_send(const Message& message, MPI_Request* request);
int prepare_receive(const Message& message, MPI_Request* request);

/// Has MPI check the arguments, by one of those two.
int check(int (*prepare)(const Message&, MPI_Request*), const Message& message);

/// Whether a call that gave `code` has taken its message, as it has if that was too long.
bool has_moved(int code);

/// The program's status, or one of ours where it ignores that.
class SeenStatus {
 public:
  explicit SeenStatus(MPI_Status* given) : given_(given) {}
  MPI_Status* get() { return given_ != MPI_STATUS_IGNORE ? given_ : &own_; }

 private:
  MPI_Status* given_;
  MPI_Status own_{};
};

/// For a request on a communicator of ours. Throws its error.
bool has_completed(MPI_Request& request, MPI_Status* status = MPI_STATUS_IGNORE);

/// The living threads that have called an exchange under MPICH.
inline std::atomic<int> calling_threads = 0;

/// Whether a request is complete. It stays as it is, and so does its error.
bool peek(MPI_Request request, MPI_Status& status);

u64 bytes_in(const MPI_Status& status);
bool is_cancelled(const MPI_Status& status);

/// What a request of ours gives the wait or test that completes it.
struct Result {
  int source = MPI_ANY_SOURCE;
  int tag = MPI_ANY_TAG;
  u64 bytes = 0;
  int error = MPI_SUCCESS;
};

void describe(const Result& result, MPI_Status* status);

/// A generalised request, which MPI_Grequest_complete() has yet to complete.
MPI_Request start_request(const Result& result);
MPI_Request completed_request(const Result& result);

}  // namespace venturi::dropin::messages
