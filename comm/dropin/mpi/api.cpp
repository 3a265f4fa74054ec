// The functions of MPI's that we stand in for, as front.cpp calls them.
#include "comm/dropin/mpi/collective.hpp"

using Kind = venturi::OperationKind;
using venturi::dropin::run_collective;

// NOLINTBEGIN(readability-identifier-naming): the names are MPI's.
extern "C" {

int venturi_MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                          MPI_Op op, MPI_Comm comm) {
  return run_collective(
      {Kind::allreduce, comm, {sendbuf, count, datatype}, {recvbuf, count, datatype}, op},
      [&](const void* from, void* to) {
        return PMPI_Allreduce(from, to, count, datatype, op, comm);
      });
}

int venturi_MPI_Reduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype,
                       MPI_Op op, int root, MPI_Comm comm) {
  return run_collective(
      {Kind::reduce, comm, {sendbuf, count, datatype}, {recvbuf, count, datatype}, op, root},
      [&](const void* from, void* to) {
        return PMPI_Reduce(from, to, count, datatype, op, root, comm);
      });
}

int venturi_MPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                          int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return run_collective(
      {Kind::allgather, comm, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}},
      [&](const void* from, void* to) {
        return PMPI_Allgather(from, sendcount, sendtype, to, recvcount, recvtype, comm);
      });
}

int venturi_MPI_Alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                         int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return run_collective(
      {Kind::alltoall, comm, {sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}},
      [&](const void* from, void* to) {
        return PMPI_Alltoall(from, sendcount, sendtype, to, recvcount, recvtype, comm);
      });
}

int venturi_MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return run_collective(
      {Kind::broadcast, comm, {}, {buffer, count, datatype}, MPI_OP_NULL, root},
      [&](const void* /*from*/, void* to) { return PMPI_Bcast(to, count, datatype, root, comm); });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
