venturi_add_layer(venturi_comm
  communicator.cpp setup.cpp
  bootstrap/agreement.cpp bootstrap/rendezvous.cpp bootstrap/split.cpp
  calls/group.cpp calls/operators.cpp calls/pinning.cpp calls/plans.cpp calls/requests.cpp
  fallback/buffering.cpp fallback/hand_over.cpp fallback/nccl_settings.cpp
  routing/obstacles.cpp routing/pace.cpp routing/routing.cpp routing/staging.cpp routing/survey.cpp
  routing/topology.cpp
  routing/trial/buffers.cpp routing/trial/cache.cpp routing/trial/finding.cpp routing/trial/nccl_contest.cpp
  routing/trial/placement.cpp routing/trial/search.cpp routing/trial/trial.cpp)
set_source_files_properties(routing/trial/placement.cpp PROPERTIES
  COMPILE_DEFINITIONS VENTURI_RELEASE="${PROJECT_VERSION}")
target_link_libraries(venturi_comm PUBLIC venturi_pipeline)
venturi_optimise_for_size(venturi_comm)

add_library(venturi SHARED
  api/api_group.cpp api/codec.cpp api/communicators.cpp api/handles.cpp api/operations.cpp)
add_library(venturi::venturi ALIAS venturi)
target_include_directories(venturi PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(venturi PRIVATE venturi_comm)
# It stays loaded, since threads call into it as they end.
target_link_options(venturi PRIVATE
  LINKER:--no-undefined,-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
set_target_properties(venturi PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
if(VENTURI_WITH_MPI)
  target_sources(venturi PRIVATE api/mpi.cpp)
  target_include_directories(venturi SYSTEM PRIVATE $<TARGET_PROPERTY:MPI::MPI_CXX,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(venturi PRIVATE $<TARGET_PROPERTY:MPI::MPI_CXX,INTERFACE_COMPILE_DEFINITIONS>)
  # The installed package finds MPI for whichever language its user has.
  target_link_libraries(venturi INTERFACE $<BUILD_INTERFACE:MPI::MPI_CXX>)
  venturi_add_module(venturi_link_mpi bootstrap/mpi_module.cpp)
  target_link_libraries(venturi_link_mpi PRIVATE venturi_pipeline_mpi)
  add_dependencies(venturi venturi_link_mpi)
endif()
