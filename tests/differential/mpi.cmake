# Generated MPI programs, alone and under `venturi run`.

foreach(kind ${test_mpi_kinds})
  set(generated venturi_mpi_generated_${kind})
  venturi_add_mpi_program(${generated} ${kind}
    differential/mpi_collectives.cpp differential/mpi_collectives_bad.cpp
    differential/mpi_collectives_calls.cpp differential/mpi_collectives_data.cpp
    differential/mpi_messages.cpp
    differential/mpi_messages_calls.cpp differential/mpi_messages_draw.cpp
    differential/mpi_messages_errors.cpp differential/mpi_messages_unusual.cpp
    differential/mpi_messages_waits.cpp differential/mpi_program.cpp)
  target_link_libraries(${generated} PRIVATE venturi_support)
  set(compare ${CMAKE_CURRENT_LIST_DIR}/mpi_compare.py $<TARGET_FILE:venturi_command>
    $<TARGET_FILE:${generated}> ${launch_${kind}} --count 160)
  venturi_add_test(differential-${kind} MEMORY host LABELS mpi COMMAND ${compare})
  if(kind STREQUAL VENTURI_MPI_KIND)
    venturi_add_test(differential-${kind}-device MEMORY device LABELS mpi COMMAND ${compare})
  endif()
endforeach()
