# The runs of the examples.
set(run_example ${CMAKE_CURRENT_LIST_DIR}/example_test.sh $<TARGET_FILE:venturi_command>)
set(ranks ${PROJECT_SOURCE_DIR}/scripts/ranks)

venturi_add_test(example-allreduce MEMORY host LABELS mpi
  COMMAND ${run_example} host ${ranks} -n 3 $<TARGET_FILE:example_allreduce>)
venturi_add_test(example-weight-sync MEMORY host LABELS mpi
  COMMAND ${run_example} host ${ranks} -n 3 $<TARGET_FILE:example_weight_sync>)
if(VENTURI_WITH_CUDA)
  venturi_add_test(example-cpu-to-gpu MEMORY device
    COMMAND ${run_example} device $<TARGET_FILE:example_cpu_to_gpu>)
  venturi_add_test(example-halo-exchange MEMORY device LABELS mpi ENVIRONMENT VENTURI_LINK=shm
    COMMAND ${run_example} device ${ranks} -n 3 $<TARGET_FILE:example_halo_exchange>)
  venturi_add_test(example-table-columns MEMORY device LABELS mpi ENVIRONMENT VENTURI_LINK=shm
    COMMAND ${run_example} device ${ranks} $<TARGET_FILE:example_table_columns>)
endif()
if(VENTURI_WITH_NCCL)
  venturi_add_test(example-ddp MEMORY device LABELS mpi
    COMMAND ${CMAKE_CURRENT_LIST_DIR}/ddp_test.sh $<TARGET_FILE:venturi_command>)
endif()
