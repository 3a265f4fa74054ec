! The Fortran half of mpi_bypass_fortran.cpp. Receives and waits return their status's count.

subroutine send_by_header(numbers, count, peer) bind(c)
  implicit none
  include 'mpif.h'
  integer, value :: count, peer
  integer :: numbers(count)
  integer :: code
  call MPI_Send(numbers, count, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, code)
end subroutine

function receive_by_header(numbers, room, peer) result(count) bind(c)
  implicit none
  include 'mpif.h'
  integer, value :: room, peer
  integer :: numbers(room), count
  integer :: status(MPI_STATUS_SIZE), code
  call MPI_Recv(numbers, room, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, status, code)
  call MPI_Get_count(status, MPI_INTEGER, count, code)
end function

function wait_by_header(request) result(count) bind(c)
  implicit none
  include 'mpif.h'
  integer, value :: request
  integer :: count
  integer :: status(MPI_STATUS_SIZE), code
  call MPI_Wait(request, status, code)
  call MPI_Get_count(status, MPI_INTEGER, count, code)
end function

subroutine send_by_module(numbers, count, peer) bind(c)
  use mpi
  implicit none
  integer, value :: count, peer
  integer :: numbers(count)
  integer :: code
  call MPI_Send(numbers, count, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, code)
end subroutine

function receive_by_module(numbers, room, peer) result(count) bind(c)
  use mpi
  implicit none
  integer, value :: room, peer
  integer :: numbers(room), count
  integer :: status(MPI_STATUS_SIZE), code
  call MPI_Recv(numbers, room, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, status, code)
  call MPI_Get_count(status, MPI_INTEGER, count, code)
end function

function wait_by_module(request) result(count) bind(c)
  use mpi
  implicit none
  integer, value :: request
  integer :: count
  integer :: status(MPI_STATUS_SIZE), code
  call MPI_Wait(request, status, code)
  call MPI_Get_count(status, MPI_INTEGER, count, code)
end function

subroutine send_by_f08(numbers, count, peer) bind(c)
  use mpi_f08
  implicit none
  integer, value :: count, peer
  integer :: numbers(count)
  call MPI_Send(numbers, count, MPI_INTEGER, peer, 0, MPI_COMM_WORLD)
end subroutine

function receive_by_f08(numbers, room, peer) result(count) bind(c)
  use mpi_f08
  implicit none
  integer, value :: room, peer
  integer :: numbers(room), count
  type(MPI_Status) :: status
  call MPI_Recv(numbers, room, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, status)
  call MPI_Get_count(status, MPI_INTEGER, count)
end function

function wait_by_f08(handle) result(count) bind(c)
  use mpi_f08
  implicit none
  integer, value :: handle
  integer :: count
  type(MPI_Status) :: status
  type(MPI_Request) :: request
  request%MPI_VAL = handle
  call MPI_Wait(request, status)
  call MPI_Get_count(status, MPI_INTEGER, count)
end function
