# Tests with the label soak make a few trials, and under scripts/soak many.

function(venturi_add_kills link memory)
  venturi_add_test(kill-${link}-${memory} MEMORY ${memory} LABELS soak
    ENVIRONMENT VENTURI_LINK=${link} ${ARGN} COMMAND venturi_fault_tests [kill])
  # It would take other tests' shared-memory files for leaks.
  set_tests_properties(kill-${link}-${memory} PROPERTIES RUN_SERIAL ON)
endfunction()

foreach(memory host device)
  venturi_add_kills(shm ${memory})
  if(VENTURI_WITH_UCX)
    venturi_add_kills(ucx ${memory} VENTURI_UCX_THREADS=2)
  endif()
  venturi_add_test(damage-${memory} MEMORY ${memory} LABELS soak COMMAND venturi_tests [damage])
  venturi_add_test(in-flight-${memory} MEMORY ${memory} LABELS soak
    COMMAND venturi_fault_tests [in-flight])
endforeach()
venturi_add_test(limits-shm MEMORY host LABELS soak ENVIRONMENT VENTURI_LINK=shm
  COMMAND venturi_fault_tests [limits])
if(VENTURI_WITH_UCX)
  venturi_add_test(limits-ucx MEMORY host LABELS soak ENVIRONMENT VENTURI_LINK=ucx VENTURI_UCX_THREADS=1
    COMMAND venturi_fault_tests [limits])
endif()
add_executable(venturi_exit faults/exit.cpp)
target_link_libraries(venturi_exit PRIVATE venturi venturi_settings Threads::Threads)
venturi_add_test(exit-host MEMORY host COMMAND venturi_exit host)
venturi_add_test(exit-device MEMORY device COMMAND venturi_exit)
venturi_add_kills(p2p device)
venturi_add_kills(nccl device)
