// Starts MPI from C, and passes messages and requests between C and each of Fortran's bindings.
#include "tests/dropin/mpi_bypass.hpp"

extern "C" {
void send_by_header(const int* numbers, int count, int peer);
void send_by_module(const int* numbers, int count, int peer);
void send_by_f08(const int* numbers, int count, int peer);
int receive_by_header(int* numbers, int room, int peer);
int receive_by_module(int* numbers, int room, int peer);
int receive_by_f08(int* numbers, int room, int peer);
int wait_by_header(MPI_Fint request);
int wait_by_module(MPI_Fint request);
int wait_by_f08(MPI_Fint request);
}

namespace bypass {
namespace {

bool mixes_with(const Send& send, const Receive& receive, int (*wait)(MPI_Fint)) {
  const auto start_send = [=](const int* numbers, int count, int peer) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(numbers, count, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
    wait(MPI_Request_c2f(request));
  };
  const auto start_receive = [=](int* numbers, int room, int peer) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(numbers, room, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
    return wait(MPI_Request_c2f(request));
  };
  bool right = true;
  for (const Send& out : {send_on(MPI_COMM_WORLD), send, Send(start_send)}) {
    for (const Receive& in : {receive_on(MPI_COMM_WORLD), receive, Receive(start_receive)})
      right = passes_both_ways(out, in) && right;
  }
  return right;
}

}  // namespace
}  // namespace bypass

int main() {
  MPI_Init(nullptr, nullptr);
  bool right = bypass::mixes_with(send_by_header, receive_by_header, wait_by_header);
  right = bypass::mixes_with(send_by_module, receive_by_module, wait_by_module) && right;
  right = bypass::mixes_with(send_by_f08, receive_by_f08, wait_by_f08) && right;
  return bypass::finish(right);
}
