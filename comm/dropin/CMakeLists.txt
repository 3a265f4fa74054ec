venturi_add_layer(venturi_tally tally.cpp)
target_link_libraries(venturi_tally PUBLIC venturi_base)

# A drop-in has the library inside it, and exports only what its folder's map lists.
function(venturi_add_drop_in name folder)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE venturi_comm venturi_tally)
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  # Preloaded, the system's C++ runtime would displace a newer one that the program brings.
  target_link_options(${name} PRIVATE -static-libstdc++ LINKER:--no-undefined,--as-needed,-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
endfunction()

if(VENTURI_WITH_NCCL)
  venturi_add_drop_in(venturi_nccl nccl common.cpp
    nccl/api_communicators.cpp nccl/api_operations.cpp nccl/api_others.cpp nccl/companion.cpp
    nccl/config.cpp nccl/creation.cpp nccl/exports.cpp nccl/group.cpp nccl/pending_join.cpp
    nccl/registry.cpp nccl/stock.cpp)
endif()
if(VENTURI_WITH_MPI)
  venturi_add_drop_in(venturi_mpi_calls mpi common.cpp
    mpi/api.cpp mpi/buffers.cpp mpi/choice.cpp mpi/collective.cpp mpi/companion.cpp)
  target_link_libraries(venturi_mpi_calls PRIVATE venturi_pipeline_mpi)
  venturi_add_drop_in(venturi_mpi mpi mpi/front.cpp)
  include(CheckCXXSymbolExists)
  set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_CXX)
  check_cxx_symbol_exists(OPEN_MPI mpi.h VENTURI_MPI_IS_OPEN_MPI)
  target_compile_definitions(venturi_mpi PRIVATE VENTURI_WITH_OPEN_MPI=$<BOOL:${VENTURI_MPI_IS_OPEN_MPI}>)
  add_dependencies(venturi_mpi venturi_mpi_calls)
endif()
