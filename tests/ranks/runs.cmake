# The runs of venturi_rank_tests under mpirun.

# Without TAGS, it runs every case that applies to the link, the memory and the number of ranks.
function(venturi_add_run link memory ranks)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "SUFFIX" "TAGS;ENVIRONMENT;LAUNCH")
  if(NOT arg_TAGS)
    set(arg_TAGS any)
    if(ranks GREATER 1)
      list(APPEND arg_TAGS several host-paced)
    endif()
    if(memory STREQUAL "device")
      list(APPEND arg_TAGS cuda cuda-host-paced cuda-${link})
      if(link STREQUAL "nccl")
        list(APPEND arg_TAGS cuda-graph)
      endif()
    endif()
  endif()
  list(JOIN arg_TAGS "],[" tags)
  if(memory STREQUAL "host" AND link STREQUAL "mpi")
    list(APPEND arg_ENVIRONMENT VENTURI_MEMORY=host)
    list(APPEND arg_LAUNCH --no-mps)
  endif()
  venturi_add_test(${link}-${memory}-${ranks}${arg_SUFFIX} MEMORY ${memory} LABELS mpi
    ENVIRONMENT VENTURI_LINK=${link} ${arg_ENVIRONMENT}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/ranks -n ${ranks} ${arg_LAUNCH}
            $<TARGET_FILE:venturi_rank_tests> [${tags}])
endfunction()

foreach(ranks 1 2 3 5 8)
  venturi_add_run(mpi host ${ranks})
endforeach()
venturi_add_run(mpi host 2 SUFFIX -huge TAGS huge ENVIRONMENT TEST_NEEDS_GIB=10)

venturi_add_run(mpi device 2)
venturi_add_run(mpi mixed 3)
venturi_add_run(nccl device 1)
venturi_add_run(nccl device 2)
venturi_add_run(nccl mixed 3 TAGS any several)
venturi_add_run(nccl device 8 TAGS any several)
venturi_add_run(nccl device 2 SUFFIX -huge TAGS huge)
venturi_add_run(nccl device 3 SUFFIX -one-connection TAGS several cuda
  ENVIRONMENT CUDA_DEVICE_MAX_CONNECTIONS=1)
venturi_add_run(nccl device 2 SUFFIX -no-mps TAGS several cuda LAUNCH --no-mps)
