venturi_add_layer(venturi_tally tally.cpp)
target_link_libraries(venturi_tally PUBLIC venturi_base)

# A drop-in has the library inside it, and exports only the functions that it stands in for.
function(venturi_add_drop_in name)
  add_library(venturi_${name} SHARED common.cpp ${ARGN})
  target_link_libraries(venturi_${name} PRIVATE venturi_comm venturi_tally)
  # Preloaded, the system's C++ runtime would displace a newer one that the program brings.
  target_link_options(venturi_${name} PRIVATE -static-libstdc++ LINKER:--no-undefined,-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${name}/exports.map)
endfunction()

if(VENTURI_WITH_NCCL)
  venturi_add_drop_in(nccl
    nccl/api_communicators.cpp nccl/api_operations.cpp nccl/api_others.cpp nccl/companion.cpp
    nccl/creation.cpp nccl/group.cpp nccl/stock.cpp)
endif()
if(VENTURI_WITH_MPI)
  venturi_add_drop_in(mpi mpi/api.cpp mpi/buffers.cpp mpi/choice.cpp mpi/collective.cpp mpi/companion.cpp)
  target_link_libraries(venturi_mpi PRIVATE venturi_pipeline_mpi)
endif()
