# Generated NCCL programs, under the stock library and under `venturi run`.

add_executable(venturi_nccl_differential
  differential/nccl_arena.cpp differential/nccl_builder.cpp differential/nccl_calls.cpp
  differential/nccl_copy.cu differential/nccl_generate.cpp differential/nccl_journal.cpp
  differential/nccl_main.cpp differential/nccl_model.cpp differential/nccl_patterns.cpp
  differential/nccl_perturb.cpp differential/nccl_program.cpp differential/nccl_runner.cpp
  differential/nccl_watchdog.cpp)
target_include_directories(venturi_nccl_differential SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_link_libraries(venturi_nccl_differential PRIVATE venturi_support MPI::MPI_CXX ${NCCL_LIBRARY})
# Unlike an RPATH, this lets LD_LIBRARY_PATH put the mock in NCCL's place.
target_link_options(venturi_nccl_differential PRIVATE LINKER:--enable-new-dtags)
add_dependencies(venturi_nccl_differential venturi_mock_nccl)
list(APPEND test_programs venturi_nccl_differential)

set(compare ${CMAKE_CURRENT_SOURCE_DIR}/differential/nccl.sh --venturi $<TARGET_FILE:venturi_command>)
set(by_size --verdict allreduce=64K,reducescatter=256K,allgather=1M,broadcast=4M,send=256K)
venturi_add_test(differential-nccl-mock-2 MEMORY host LABELS mpi
  COMMAND ${compare} --memory host --ranks 2 --unset NCCL_HOSTID --capacity within-host --seeds 1-60)
if(VENTURI_WITH_UCX)
  venturi_add_test(differential-nccl-mock-3 MEMORY host LABELS mpi
    COMMAND ${compare} --memory host --ranks 3 --hosts 2 --seeds 101-140 ${by_size})
  venturi_add_test(differential-nccl-mock-history MEMORY host LABELS mpi
    COMMAND ${compare} --memory host --ranks 3 --hosts 2 --seeds 201-220 --history 48M)
  venturi_add_test(differential-nccl-device-history MEMORY device LABELS mpi
    COMMAND ${compare} --ranks 3 --hosts 2 --seeds 201-240 --history 128M)
  venturi_add_test(differential-nccl-device-2 MEMORY device LABELS mpi
    COMMAND ${compare} --ranks 2 --seeds 1-60)
  venturi_add_test(differential-nccl-device-4 MEMORY device LABELS mpi
    COMMAND ${compare} --ranks 4 --hosts 2 --seeds 101-140 ${by_size})
  # The first needs the room in NCCL's sockets that large messages make, and the second its PAT algorithm.
  venturi_add_test(differential-nccl-device-forwarded MEMORY device LABELS mpi
    COMMAND ${compare} --ranks 4 --hosts 2 --seeds 628,640 --verdict 1M)
endif()
