venturi_add_layer(venturi_comm
  agreement.cpp buffering.cpp communicator.cpp ending.cpp group.cpp group_run.cpp hand_over.cpp
  nccl_settings.cpp operators.cpp pace.cpp pinning.cpp plans.cpp rendezvous.cpp requests.cpp
  routing.cpp setup.cpp split.cpp survey.cpp topology.cpp
  trial/buffers.cpp trial/cache.cpp trial/finding.cpp trial/nccl_contest.cpp trial/placement.cpp
  trial/search.cpp trial/trial.cpp)
set_source_files_properties(trial/placement.cpp PROPERTIES
  COMPILE_DEFINITIONS VENTURI_RELEASE="${PROJECT_VERSION}")
target_link_libraries(venturi_comm PUBLIC venturi_pipeline)

add_library(venturi SHARED api_codec.cpp api_communicators.cpp api_operations.cpp handles.cpp)
add_library(venturi::venturi ALIAS venturi)
target_include_directories(venturi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(venturi PRIVATE venturi_comm)
# It stays loaded, since threads call into it as they end.
target_link_options(venturi PRIVATE
  LINKER:--no-undefined,-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(venturi PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
if(VENTURI_WITH_MPI)
  target_sources(venturi PRIVATE api_mpi.cpp)
  # The installed package finds MPI for whichever language its user has.
  target_link_libraries(venturi PRIVATE venturi_pipeline_mpi PUBLIC $<BUILD_INTERFACE:MPI::MPI_CXX>)
endif()

add_subdirectory(dropin)
