# Programs that know nothing of Venturi, under `venturi run`.

set(under_ranks ${PROJECT_SOURCE_DIR}/scripts/ranks)
set(under_venturi $<TARGET_FILE:venturi_command> run)

add_executable(venturi_mpi_program dropin/mpi_test.cpp)
target_link_libraries(venturi_mpi_program PRIVATE venturi_rank_harness venturi_tally)
list(APPEND test_programs venturi_mpi_program)
set(program $<TARGET_FILE:venturi_mpi_program> --abort)
venturi_add_test(dropin-mpi-host MEMORY host LABELS mpi
  COMMAND ${under_ranks} -n 3 --hosts 2 --no-mps ${under_venturi} ${program} [compressed])
venturi_add_test(dropin-mpi-device MEMORY device LABELS mpi
  COMMAND ${under_ranks} -n 2 ${under_venturi} ${program} [compressed],[device])
venturi_add_test(dropin-mpi-mixed MEMORY mixed LABELS mpi
  COMMAND ${under_ranks} -n 3 --hosts 2 ${under_venturi} ${program} [compressed])

add_executable(venturi_mpi_choice_test harness/main.cpp dropin/mpi_choice_test.cpp
  ../dropin/mpi/choice.cpp ../dropin/mpi/cuda_awareness.cpp ../dropin/mpi/datatype.cpp)
target_link_libraries(venturi_mpi_choice_test PRIVATE venturi_harness venturi_comm MPI::MPI_CXX)
list(APPEND test_programs venturi_mpi_choice_test)
venturi_add_test(dropin-mpi-choice MEMORY host LABELS mpi COMMAND venturi_mpi_choice_test)

add_library(venturi_other_mpi MODULE dropin/other_mpi.cpp)
add_library(venturi_mpi_stubs SHARED dropin/mpi_stubs.cpp)
add_executable(venturi_stubs_program dropin/mpi_stubs_user.cpp)
add_library(venturi_stubs_module MODULE dropin/mpi_stubs_user.cpp)
target_link_libraries(venturi_stubs_program PRIVATE venturi_mpi_stubs)
target_link_libraries(venturi_stubs_module PRIVATE venturi_mpi_stubs)
add_executable(venturi_load_module dropin/load_module.cpp)
target_link_libraries(venturi_load_module PRIVATE ${CMAKE_DL_LIBS})
venturi_add_test(run MEMORY host LABELS mpi
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dropin/run_test.sh $<TARGET_FILE:venturi_command>
          $<TARGET_FILE:venturi_mpi_program> $<TARGET_FILE:venturi_load_module> $<TARGET_FILE:venturi_other_mpi>
          $<TARGET_FILE:venturi_stubs_program> $<TARGET_FILE:venturi_stubs_module>
          $<TARGET_FILE:test_mpi_module_${VENTURI_MPI_KIND}>)

# These run under each kind of MPI that is installed.
set(test_mpi_kinds ${VENTURI_MPI_KIND})
set(launch_mpich --mpich)
find_library(MPICH_LIBRARY mpich HINTS ENV MPICH_HOME PATH_SUFFIXES lib)
find_program(MPICH_LAUNCHER mpiexec.hydra)
if(TARGET venturi_mpich_headers AND MPICH_LIBRARY AND MPICH_LAUNCHER)
  list(APPEND test_mpi_kinds mpich)
endif()

function(venturi_use_mpi target kind)
  target_link_libraries(${target} PRIVATE venturi_settings)
  if(kind STREQUAL VENTURI_MPI_KIND)
    target_link_libraries(${target} PRIVATE MPI::MPI_CXX)
  else()
    target_link_libraries(${target} PRIVATE venturi_mpich_headers ${MPICH_LIBRARY})
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()

function(venturi_add_mpi_program name kind)
  add_executable(${name} ${ARGN} dropin/mpi_yield.cpp)
  target_link_options(${name} PRIVATE LINKER:--export-dynamic-symbol=ucp_worker_progress)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  venturi_use_mpi(${name} ${kind})
endfunction()

# `venturi run` drops what is preloaded under a name like its own.
add_library(test_mpi_without_names MODULE dropin/mpi_without_names.cpp)
foreach(kind ${test_mpi_kinds})
  venturi_add_mpi_program(venturi_mpi_cases_${kind} ${kind} dropin/mpi_cases.cpp)
  add_library(test_mpi_cases_library_${kind} SHARED dropin/mpi_cases_library.cpp)
  venturi_use_mpi(test_mpi_cases_library_${kind} ${kind})
  target_link_options(test_mpi_cases_library_${kind} PRIVATE LINKER:-z,lazy)
  target_link_libraries(venturi_mpi_cases_${kind} PRIVATE test_mpi_cases_library_${kind})
  add_library(test_mpi_profiler_${kind} MODULE dropin/mpi_profiler.cpp)
  venturi_use_mpi(test_mpi_profiler_${kind} ${kind})
  add_library(test_mpi_module_${kind} MODULE dropin/mpi_module.cpp)
  venturi_use_mpi(test_mpi_module_${kind} ${kind})
  venturi_add_test(dropin-module-${kind} MEMORY host LABELS mpi ENVIRONMENT VENTURI_LINK=mpi
    COMMAND ${under_ranks} --no-mps ${launch_${kind}} ${under_venturi} $<TARGET_FILE:venturi_load_module>
            $<TARGET_FILE:test_mpi_module_${kind}>)
  set_tests_properties(dropin-module-${kind} PROPERTIES PASS_REGULAR_EXPRESSION "MPI gave 2.*, 2 compressed")
  venturi_add_test(dropin-cases-${kind} MEMORY host LABELS mpi
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dropin/mpi_cases_test.sh $<TARGET_FILE:venturi_command>
            $<TARGET_FILE:venturi_mpi_cases_${kind}> $<TARGET_FILE:test_mpi_profiler_${kind}>
            $<TARGET_FILE:test_mpi_without_names> ${launch_${kind}})
endforeach()

function(venturi_add_bypass_test kind)
  set(program venturi_mpi_bypass_${kind})
  set(wrapped venturi_mpi_wrapped_${kind})
  venturi_add_mpi_program(${program} ${kind} dropin/mpi_bypass.cpp)
  venturi_add_mpi_program(${wrapped} ${kind} dropin/mpi_bypass.cpp dropin/mpi_bypass_wrapper.cpp)
  target_link_libraries(${program} PRIVATE venturi)
  target_link_libraries(${wrapped} PRIVATE venturi)
  foreach(library wrapper plugin)
    add_library(test_mpi_${library}_${kind} MODULE dropin/mpi_bypass_${library}.cpp)
    venturi_use_mpi(test_mpi_${library}_${kind} ${kind})
  endforeach()
  venturi_add_test(dropin-bypass-${kind} MEMORY host LABELS mpi
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dropin/mpi_bypass_test.sh $<TARGET_FILE:venturi_command>
            $<TARGET_FILE:${program}> $<TARGET_FILE:${wrapped}> $<TARGET_FILE:test_mpi_wrapper_${kind}>
            $<TARGET_FILE:test_mpi_plugin_${kind}> ${launch_${kind}})
endfunction()

# CMake finds only one MPI's Fortran, so each MPI's own compiler builds that half.
function(venturi_add_fortran_test kind)
  set(names mpifort.${kind})
  if(kind STREQUAL VENTURI_MPI_KIND)
    list(APPEND names mpifort)
  endif()
  get_filename_component(beside_mpi "${MPI_CXX_COMPILER}" DIRECTORY)
  find_program(MPI_FORTRAN_${kind} NAMES ${names} NAMES_PER_DIR HINTS ${beside_mpi})
  execute_process(COMMAND ${MPI_FORTRAN_${kind}} --version RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  set(arguments "")
  if(NOT failed)
    set(program venturi_mpi_fortran_${kind})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/dropin/mpi_bypass.f90)
    set(library ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libtest_fortran_${kind}.so)
    add_custom_command(OUTPUT ${library} DEPENDS ${source}
      COMMAND ${MPI_FORTRAN_${kind}} -shared -fPIC -Wl,-soname,libtest_fortran_${kind}.so -o ${library} ${source})
    venturi_add_mpi_program(${program} ${kind} dropin/mpi_bypass_fortran.cpp ${library})
    target_link_libraries(${program} PRIVATE ${library})
    set(arguments $<TARGET_FILE:venturi_command> $<TARGET_FILE:${program}> ${launch_${kind}})
  endif()
  venturi_add_test(dropin-fortran-${kind} MEMORY host LABELS mpi
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dropin/mpi_bypass_fortran_test.sh ${arguments})
endfunction()

foreach(kind ${test_mpi_kinds})
  venturi_add_bypass_test(${kind})
  venturi_add_fortran_test(${kind})
endforeach()
set(trial_test ${CMAKE_CURRENT_SOURCE_DIR}/dropin/trial_test.sh $<TARGET_FILE:venturi_command>)
venturi_add_test(trial-mpi MEMORY host LABELS mpi
  COMMAND ${trial_test} $<TARGET_FILE:venturi_mpi_cases_${VENTURI_MPI_KIND}> sum)
foreach(kind ${test_mpi_kinds})
  set(long venturi_mpi_long_messages_${kind})
  venturi_add_mpi_program(${long} ${kind} dropin/mpi_long_messages.cpp)
  target_link_libraries(${long} PRIVATE venturi_support)
  set(long_test ${CMAKE_CURRENT_SOURCE_DIR}/dropin/mpi_long_messages_test.sh
    $<TARGET_FILE:venturi_command> $<TARGET_FILE:${long}> ${launch_${kind}})
  venturi_add_test(dropin-long-messages-${kind} MEMORY host LABELS mpi COMMAND ${long_test})
  if(kind STREQUAL VENTURI_MPI_KIND)
    venturi_add_test(dropin-long-messages-device MEMORY device LABELS mpi COMMAND ${long_test})
  endif()
endforeach()
include(differential/mpi.cmake)

if(NOT VENTURI_WITH_NCCL)
  return()
endif()

venturi_add_layer(venturi_mock_core dropin/mock_nccl_group.cpp dropin/mock_nccl_messages.cpp)
target_include_directories(venturi_mock_core SYSTEM PUBLIC ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(venturi_mock_core PUBLIC venturi_support MPI::MPI_CXX)

# Its name is NCCL's, so the program that links it runs with either.
function(venturi_add_mock name folder)
  add_library(${name} SHARED dropin/mock_nccl.cpp dropin/mock_nccl_operations.cpp)
  target_link_libraries(${name} PRIVATE venturi_mock_core)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/${folder})
endfunction()
venturi_add_mock(venturi_mock_nccl mock)
venturi_add_mock(venturi_mock_later_nccl mock-later)
target_compile_definitions(venturi_mock_later_nccl PRIVATE MOCK_EXPORTS_MORE)
set(with_mock LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/lib/mock)

add_executable(venturi_symbols_test harness/main.cpp dropin/symbols_test.cpp)
target_link_libraries(venturi_symbols_test PRIVATE venturi_harness)
list(APPEND test_programs venturi_symbols_test)
venturi_add_test(dropin-symbols MEMORY host COMMAND venturi_symbols_test
  ENVIRONMENT TEST_HEADER=${NCCL_INCLUDE_DIR}/nccl.h TEST_DROP_IN=$<TARGET_FILE:venturi_nccl>
              TEST_MOCK=$<TARGET_FILE:venturi_mock_nccl>)

add_library(venturi_nccl_binding MODULE dropin/nccl_binding.cpp)
venturi_add_test(dropin-nccl-wheel MEMORY host LABELS mpi
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dropin/wheel_test.sh $<TARGET_FILE:venturi_command>
          $<TARGET_FILE:venturi_load_module> $<TARGET_FILE:venturi_nccl_binding> $<TARGET_FILE:venturi_mock_nccl>)

find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${nccl_prefix} PATH_SUFFIXES lib lib64)
file(STRINGS ${NCCL_INCLUDE_DIR}/nccl.h has_all_functions REGEX "ncclAlltoAll")
if(NOT NCCL_LIBRARY OR NOT has_all_functions)
  message(STATUS "Venturi: the drop-in's tests need NCCL 2.28, and are not built")
  return()
endif()
add_executable(venturi_nccl_program
  dropin/nccl_program.cpp dropin/nccl_creation_test.cpp dropin/nccl_ending_test.cpp
  dropin/nccl_matching_test.cpp dropin/nccl_operations_test.cpp dropin/nccl_settings_test.cpp
  dropin/nccl_streams_test.cpp dropin/nccl_verdict_test.cpp)
target_include_directories(venturi_nccl_program SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_link_libraries(venturi_nccl_program PRIVATE venturi_rank_harness venturi_tally ${NCCL_LIBRARY})
# Unlike an RPATH, this lets LD_LIBRARY_PATH put the mock in NCCL's place.
target_link_options(venturi_nccl_program PRIVATE LINKER:--enable-new-dtags)
list(APPEND test_programs venturi_nccl_program)
set(program $<TARGET_FILE:venturi_nccl_program> --abort)
set(as_one_host env -u NCCL_HOSTID)
venturi_add_test(dropin-nccl-mock-shm MEMORY host LABELS mpi ENVIRONMENT ${with_mock} CUDA_VISIBLE_DEVICES=
  COMMAND ${under_ranks} -n 3 --no-mps ${as_one_host} ${under_venturi} ${program}
          [operations],[within-host],[later-functions])
venturi_add_test(dropin-nccl-mock-encryption MEMORY host LABELS mpi ENVIRONMENT ${with_mock} CUDA_VISIBLE_DEVICES=
  COMMAND ${under_ranks} -n 2 --no-mps ${as_one_host} ${under_venturi} ${program} [encryption])
venturi_add_test(dropin-nccl-mock-later MEMORY host LABELS mpi ENVIRONMENT ${with_mock}-later CUDA_VISIBLE_DEVICES=
  COMMAND ${under_ranks} -n 2 --no-mps ${as_one_host} ${under_venturi} ${program} [unknown-function])
# NCCL takes these ranks for several hosts, so p2p has to be asked for.
venturi_add_test(dropin-nccl-p2p MEMORY device LABELS mpi ENVIRONMENT VENTURI_LINK=p2p
  COMMAND ${under_ranks} -n 3 ${under_venturi} ${program} [operations],[creation],[streams],[queues])
if(VENTURI_WITH_UCX)
  venturi_add_test(dropin-nccl-mock-ucx MEMORY host LABELS mpi ENVIRONMENT ${with_mock} CUDA_VISIBLE_DEVICES=
    COMMAND ${under_ranks} -n 3 --no-mps ${under_venturi} ${program} [operations],[creation],[sockets],[mock])
  venturi_add_test(dropin-nccl-mock-ucx-36 MEMORY host LABELS mpi
    ENVIRONMENT ${with_mock} CUDA_VISIBLE_DEVICES= VENTURI_TIMEOUT=300
    COMMAND ${under_ranks} -n 36 --hosts 9 --no-mps ${under_venturi} ${program} [few-rings])
  venturi_add_test(trial-nccl-mock MEMORY host LABELS mpi
    ENVIRONMENT ${with_mock} CUDA_VISIBLE_DEVICES= TEST_MOCK_IS_USED=1 COMMAND ${trial_test} ${program} [trial])
  venturi_add_test(trial-nccl MEMORY device LABELS mpi COMMAND ${trial_test} ${program} [trial])
  set(summary_test ${CMAKE_CURRENT_SOURCE_DIR}/dropin/summary_test.sh $<TARGET_FILE:venturi_command>
    $<TARGET_FILE:venturi_nccl_program>)
  venturi_add_test(summary-nccl-mock MEMORY host LABELS mpi ENVIRONMENT ${with_mock} CUDA_VISIBLE_DEVICES=
    COMMAND ${summary_test})
  venturi_add_test(summary-nccl MEMORY device LABELS mpi COMMAND ${summary_test})
  venturi_add_test(dropin-nccl-ucx MEMORY device LABELS mpi
    COMMAND ${under_ranks} -n 2 ${under_venturi} ${program} [sockets],[queues])
  venturi_add_test(dropin-nccl-ucx-streams MEMORY device LABELS mpi
    COMMAND ${under_ranks} -n 2 ${under_venturi} ${program} [few-streams])
  add_executable(venturi_nccl_exit dropin/nccl_exit.cpp)
  target_include_directories(venturi_nccl_exit SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(venturi_nccl_exit PRIVATE venturi_support MPI::MPI_CXX ${NCCL_LIBRARY})
  venturi_add_test(dropin-nccl-ucx-exit MEMORY device LABELS mpi
    COMMAND ${under_ranks} -n 2 ${under_venturi} $<TARGET_FILE:venturi_nccl_exit>)
  venturi_add_test(dropin-nccl-ucx-16 MEMORY device LABELS mpi
    COMMAND ${under_ranks} -n 16 ${under_venturi} ${program} [many-ranks])
  venturi_add_test(dropin-nccl-ucx-one-connection MEMORY device LABELS mpi
    ENVIRONMENT CUDA_DEVICE_MAX_CONNECTIONS=1
    COMMAND ${under_ranks} -n 2 --hosts 2 ${under_venturi} ${program} [operations],[streams])
endif()
venturi_add_test(dropin-nccl-host-paced MEMORY device LABELS mpi ENVIRONMENT VENTURI_LINK=nccl
  COMMAND ${under_ranks} -n 2 ${under_venturi} ${program} [any-link])
venturi_add_test(dropin-python MEMORY device LABELS mpi
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dropin/python_test.sh $<TARGET_FILE:venturi_command>)
foreach(framework jax cupy)
  venturi_add_test(dropin-${framework} MEMORY device LABELS mpi
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dropin/frameworks_test.sh $<TARGET_FILE:venturi_command> ${framework})
endforeach()
venturi_add_test(dropin-by-soname MEMORY host LABELS mpi ENVIRONMENT ${with_mock} CUDA_VISIBLE_DEVICES=
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dropin/by_soname_test.sh $<TARGET_FILE:venturi_command>)
include(differential/nccl.cmake)
