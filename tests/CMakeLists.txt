find_package(Catch2 REQUIRED)

venturi_add_layer(venturi_harness harness/harness.cpp harness/kinds.cpp harness/run_catch.cpp)
target_link_libraries(venturi_harness PUBLIC venturi_support Catch2::Catch2)
target_compile_definitions(venturi_harness PRIVATE TEST_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(venturi_tests
  harness/main.cpp
  base/cores_test.cpp base/helper_threads_test.cpp base/options_test.cpp
  codec/choice_test.cpp codec/codec_api.cpp codec/coder.cpp codec/damage_test.cpp codec/delta_test.cpp
  codec/format_test.cpp
  codec/lz4_test.cpp codec/ranks_test.cpp codec/reduce_test.cpp codec/round_trip_test.cpp
  codec/spec_decoder.cpp codec/verify_test.cpp
  comm/api_test.cpp comm/c_header_probe.c comm/codec_api_test.cpp comm/cpp_api_test.cpp
  comm/links_test.cpp comm/plans_test.cpp comm/routing_test.cpp comm/scale_test.cpp comm/trial_test.cpp
  pipeline/geometry_test.cpp pipeline/history_test.cpp pipeline/interface_test.cpp pipeline/lane_test.cpp
  pipeline/operations.cpp pipeline/round_link_test.cpp pipeline/simulator.cpp
  pipeline/ucx_reassembly_test.cpp pipeline/ucx_window_test.cpp
  tools/base_test.cpp tools/containers_test.cpp tools/field_code_test.cpp tools/files_test.cpp tools/folders_test.cpp
  tools/links_test.cpp tools/runs_test.cpp tools/support_test.cpp)
set_source_files_properties(tools/base_test.cpp tools/containers_test.cpp PROPERTIES
  COMPILE_DEFINITIONS TEST_CONTAINERS="${CMAKE_CURRENT_SOURCE_DIR}/tools/containers")
venturi_compile_alone(comm/cpp_api_test.cpp pipeline/lane_test.cpp pipeline/round_link_test.cpp)
target_link_libraries(venturi_tests PRIVATE venturi_harness venturi venturi_comm venturi_files
  venturi_link_text)
set(test_programs venturi_harness venturi_tests)

# A test with MEMORY other than host has the label gpu, and is skipped where there is none.
function(venturi_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MEMORY" "COMMAND;ENVIRONMENT;LABELS")
  if(NOT arg_MEMORY STREQUAL "host")
    list(APPEND arg_LABELS gpu)
  endif()
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  # Open MPI leaks, so LeakSanitizer is for the tests without it. It can crash on its guess of where
  # a loaded library's thread-local storage lies. The ranks also ask for memory that no host has.
  if(mpi IN_LIST arg_LABELS)
    list(APPEND arg_ENVIRONMENT
      ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0:allocator_may_return_null=1)
  else()
    list(APPEND arg_ENVIRONMENT ASAN_OPTIONS=intercept_tls_get_addr=0)
  endif()
  # The tests' messages are short, and are to pass through the codec, whoever is faster.
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "TEST_MEMORY=${arg_MEMORY};VENTURI_RAW_BELOW=0;VENTURI_VERDICT=all=128K,send=0;XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache;${arg_ENVIRONMENT}"
    LABELS "${arg_LABELS}"
    SKIP_RETURN_CODE 77
    TIMEOUT 600)
endfunction()

foreach(suite base codec pipeline plans comm tools)
  venturi_add_test(${suite} MEMORY host COMMAND venturi_tests [${suite}])
endforeach()
venturi_add_test(lanes MEMORY host LABELS soak COMMAND venturi_tests [lanes])
venturi_add_test(setup MEMORY host COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/setup_test.sh)
venturi_add_test(threads-shm MEMORY host COMMAND venturi_tests [links],[shm] ENVIRONMENT VENTURI_LINK=shm)
if(VENTURI_WITH_UCX)
  foreach(stripes 1 3)
    venturi_add_test(threads-ucx-${stripes} MEMORY host COMMAND venturi_tests [links],[ucx]
      ENVIRONMENT VENTURI_LINK=ucx VENTURI_UCX_THREADS=${stripes})
  endforeach()
  add_executable(venturi_two_hosts comm/two_hosts.cpp)
  target_link_libraries(venturi_two_hosts PRIVATE venturi venturi_support)
  venturi_add_test(two-hosts MEMORY host
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/comm/two_hosts_test.sh $<TARGET_FILE:venturi_two_hosts>)

  add_executable(venturi_job comm/job.cpp)
  target_link_libraries(venturi_job PRIVATE venturi_callers)
  # Their ranks meet on the loopback, and take turns on few cores.
  function(venturi_add_job name memory)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COMMAND;ENVIRONMENT")
    venturi_add_test(job-${name} MEMORY ${memory} COMMAND ${arg_COMMAND}
      ENVIRONMENT NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 VENTURI_TIMEOUT=120 ${arg_ENVIRONMENT})
  endfunction()
  set(job $<TARGET_FILE:venturi_job>)
  if(NOT CMAKE_CXX_FLAGS MATCHES sanitize)
    venturi_add_job(128-on-16-hosts host COMMAND ${job} 128 16 ENVIRONMENT VENTURI_STAGING_BYTES=32M)
    venturi_add_job(67-on-19-hosts host COMMAND ${job} 67 19 ENVIRONMENT VENTURI_CHUNK_BYTES=8K VENTURI_VERIFY=1)
    venturi_add_job(kill-among-67 host COMMAND ${job} 67 19 kill ENVIRONMENT VENTURI_TIMEOUT=10)
    venturi_add_job(containers host COMMAND ${job} 3 0 containers)
    set_tests_properties(job-containers PROPERTIES FAIL_REGULAR_EXPRESSION "ranks on .*ucx")
  endif()
  venturi_add_job(34-on-17-hosts device COMMAND ${PROJECT_SOURCE_DIR}/scripts/ranks -n 1 ${job} 34 17
    ENVIRONMENT VENTURI_LINK=ucx VENTURI_CHUNK_BYTES=16K)
  venturi_add_job(34-beside-nccl device COMMAND ${PROJECT_SOURCE_DIR}/scripts/ranks -n 1 ${job} 34 17
    ENVIRONMENT VENTURI_CHUNK_BYTES=16K)
endif()
add_executable(venturi_scale_bench comm/scale_bench.cpp)
target_link_libraries(venturi_scale_bench PRIVATE venturi_comm)
venturi_add_test(codec-device MEMORY device COMMAND venturi_tests [codec],[codec-graph])
foreach(memory host device)
  venturi_add_test(python-${memory} MEMORY ${memory}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run.sh ${PROJECT_BINARY_DIR})
endforeach()
venturi_add_test(checks-device MEMORY device COMMAND venturi_tests [checks])

venturi_add_layer(venturi_fault_workload faults/workload.cpp)
target_link_libraries(venturi_fault_workload PUBLIC venturi venturi_support)
add_executable(venturi_fault_rank faults/rank.cpp)
target_link_libraries(venturi_fault_rank PRIVATE venturi_fault_workload)
add_executable(venturi_fault_tests harness/main.cpp faults/in_flight_test.cpp faults/kill_test.cpp
  faults/limits_test.cpp)
target_link_libraries(venturi_fault_tests PRIVATE venturi_harness venturi_fault_workload)
list(APPEND test_programs venturi_fault_tests)
include(faults/runs.cmake)

if(VENTURI_WITH_MPI)
  venturi_add_layer(venturi_rank_harness ranks/seat.cpp ranks/trial.cpp)
  target_link_libraries(venturi_rank_harness PUBLIC venturi_harness MPI::MPI_CXX)

  add_executable(venturi_rank_tests
    ranks/main.cpp ranks/world.cpp ranks/allreduce_test.cpp ranks/collectives_test.cpp
    ranks/delta_test.cpp ranks/history_test.cpp
    ranks/errors_test.cpp ranks/resources_test.cpp ranks/send_test.cpp ranks/sequence.cpp
    ranks/split_test.cpp ranks/stall_test.cpp ranks/stats_test.cpp)
  if(VENTURI_WITH_CUDA)
    target_sources(venturi_rank_tests PRIVATE
      ranks/cuda_graphs_test.cpp ranks/cuda_lifetime_test.cpp ranks/cuda_streams_test.cpp
      ranks/unused_kernel.cu)
  endif()
  target_link_libraries(venturi_rank_tests PRIVATE venturi_rank_harness venturi_callers venturi_mpi_caller
    venturi_fault_workload)
  list(APPEND test_programs venturi_rank_harness venturi_rank_tests)
  include(ranks/runs.cmake)
  include(dropin/runs.cmake)
  include(examples/runs.cmake)

  # A consumer would need the sanitizer's runtime too.
  if(NOT CMAKE_CXX_FLAGS MATCHES sanitize)
    add_executable(venturi_plain_mpi install/plain_mpi.c)
    target_link_libraries(venturi_plain_mpi PRIVATE MPI::MPI_CXX)
    foreach(way prefix tarball deb fetch)
      venturi_add_test(install-${way} MEMORY host LABELS mpi
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/install_test.sh ${way} ${PROJECT_BINARY_DIR}
                $<TARGET_FILE:venturi_plain_mpi>)
    endforeach()
  endif()
  venturi_add_test(run-process MEMORY host LABELS mpi
    COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/tools/process_test.py $<TARGET_FILE:venturi_command>)
  venturi_add_test(folder MEMORY host
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/folder_test.sh $<TARGET_FILE:venturi_command>)
  add_executable(venturi_bench_tests harness/main.cpp tools/staleness_test.cpp)
  target_link_libraries(venturi_bench_tests PRIVATE venturi_harness venturi_bench_runs)
  list(APPEND test_programs venturi_bench_tests)
  venturi_add_test(bench-checks MEMORY host LABELS mpi
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/ranks --no-mps -n 1 $<TARGET_FILE:venturi_bench_tests>)
  venturi_add_test(report MEMORY host LABELS mpi
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/report_test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/venturi-report)

  if(NVTX_INCLUDE_DIR)
    add_library(venturi_test_profiler MODULE tools/profiler.cpp)
    target_include_directories(venturi_test_profiler SYSTEM PRIVATE ${NVTX_INCLUDE_DIR})
    target_link_libraries(venturi_test_profiler PRIVATE venturi_settings)
  endif()

  foreach(memory host device)
    if(NVTX_INCLUDE_DIR)
      venturi_add_test(nvtx-${memory} MEMORY ${memory} LABELS mpi
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/nvtx_test.sh $<TARGET_FILE:venturi_command> ${memory}
                $<TARGET_FILE:venturi_test_profiler>)
    endif()
    foreach(command bench info pack)
      venturi_add_test(${command}-${memory} MEMORY ${memory} LABELS mpi
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/${command}_test.sh $<TARGET_FILE:venturi_command> ${memory})
    endforeach()
  endforeach()
endif()

# Catch's macros take long to optimise, and nothing here is timed.
foreach(program ${test_programs})
  target_compile_options(${program} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
endforeach()
set_source_files_properties(harness/run_catch.cpp PROPERTIES COMPILE_OPTIONS -O0)
