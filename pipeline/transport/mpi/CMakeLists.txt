target_sources(venturi_pipeline PRIVATE transport.cpp)

# Apart from the rest, so that what needs no MPI does not link it.
if(VENTURI_WITH_MPI)
  venturi_add_layer(venturi_pipeline_mpi communicator.cpp link.cpp)
  target_link_libraries(venturi_pipeline_mpi PUBLIC venturi_pipeline MPI::MPI_CXX)
endif()
