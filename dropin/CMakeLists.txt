venturi_add_layer(venturi_tally figures.cpp tally.cpp)
target_link_libraries(venturi_tally PUBLIC venturi_base)

# A drop-in has the library inside it, and exports only what its folder's map lists.
function(venturi_add_drop_in name folder)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE venturi_comm venturi_tally)
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  # Preloaded, the system's C++ runtime would displace a newer one that the program brings.
  target_link_options(${name} PRIVATE -static-libstdc++ LINKER:--no-undefined,-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
endfunction()

if(VENTURI_WITH_NCCL)
  venturi_compile_alone(nccl/api_others.cpp)
  venturi_add_drop_in(venturi_nccl nccl common.cpp forecast.cpp
    nccl/api_communicators.cpp nccl/api_operations.cpp nccl/api_others.cpp nccl/wrapper.cpp
    nccl/config.cpp nccl/creation.cpp nccl/exports.cpp nccl/group.cpp nccl/pending_join.cpp
    nccl/observer.cpp nccl/registry.cpp nccl/sockets.cpp nccl/stock.cpp)

  # In a folder that the loader never searches, since it has NCCL's soname.
  set(for_jax ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/venturi)
  add_library(venturi_as_nccl MODULE jax/as_nccl.cpp)
  target_link_libraries(venturi_as_nccl PRIVATE venturi_nccl)
  target_link_options(venturi_as_nccl PRIVATE LINKER:--no-as-needed,-soname,libnccl.so.2)
  set_target_properties(venturi_as_nccl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${for_jax})
  configure_file(jax/jax_plugins/__init__.py ${for_jax}/jax_plugins/__init__.py COPYONLY)
endif()
# `venturi run` always preloads this one, which needs no MPI.
venturi_add_drop_in(venturi_mpi mpi at_exit.cpp
  mpi/front.cpp mpi/front_collectives.cpp mpi/lookup.cpp mpi/stand_in.cpp
  mpi/bypass.cpp mpi/front_messages.cpp mpi/imports.cpp mpi/narrowing.cpp)
if(VENTURI_WITH_MPI)
  venturi_compile_alone(mpi/api.cpp)
  set(message_sources api_others api_requests api_transfers channel chunks coder context exchange
    exchange_calls incoming payload policy receiver requests sender start stock)
  list(TRANSFORM message_sources REPLACE .+ mpi/messages/\\0.cpp)
  foreach(kind ${VENTURI_MPI_KINDS})
    set(calls venturi_mpi_${kind})
    venturi_add_drop_in(${calls} mpi common.cpp forecast.cpp
      mpi/api.cpp mpi/buffers.cpp mpi/choice.cpp mpi/collective.cpp mpi/wrapper.cpp
      mpi/contest.cpp mpi/cuda_awareness.cpp mpi/job.cpp mpi/observer.cpp mpi/roll_call.cpp)
    target_sources(${calls} PRIVATE mpi/collective_call.cpp mpi/collective_choice.cpp
      mpi/collective_operations.cpp mpi/datatype.cpp ${message_sources})
    target_compile_definitions(${calls} PRIVATE VENTURI_RELEASE="${PROJECT_VERSION}")
    # Our code is cold after MPI's system calls, so a forwarded call must touch little of it.
    set_target_properties(${calls} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
    add_dependencies(venturi_mpi ${calls})
    if(kind STREQUAL VENTURI_MPI_KIND)
      target_link_libraries(${calls} PRIVATE venturi_pipeline_mpi)
    else()
      # MPICH's relatives share its handles but not its library's name, so this takes the program's.
      target_sources(${calls} PRIVATE ${PROJECT_SOURCE_DIR}/pipeline/transport/mpi/link.cpp)
      target_link_libraries(${calls} PRIVATE venturi_mpich_headers)
      target_link_options(${calls} PRIVATE LINKER:-z,undefs)
      set_target_properties(${calls} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
  endforeach()
endif()
