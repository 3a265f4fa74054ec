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
set(front_sources bypass front front_collectives front_messages imports lookup narrowing stand_in)
list(TRANSFORM front_sources REPLACE .+ mpi/\\0.cpp)
venturi_add_drop_in(venturi_mpi mpi at_exit.cpp ${front_sources})

# A module that only needs `calls` and the MPI of that soname, and so lets the one see the other.
function(venturi_add_bridge calls mpi)
  set(empty ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  file(CONFIGURE OUTPUT ${empty} CONTENT "")
  add_library(venturi_name_of_${mpi} SHARED ${empty})
  set_target_properties(venturi_name_of_${mpi} PROPERTIES OUTPUT_NAME ${mpi} SOVERSION 12
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} EXPORT_COMPILE_COMMANDS OFF)
  set(bridge venturi_mpi_by_${mpi})
  venturi_add_module(${bridge} ${empty})
  target_link_libraries(${bridge} PRIVATE ${calls} venturi_name_of_${mpi})
  target_link_options(${bridge} PRIVATE -nostdlib LINKER:--no-as-needed,--allow-shlib-undefined)
  set_target_properties(${bridge} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(venturi_mpi ${bridge})
endfunction()

if(VENTURI_WITH_MPI)
  venturi_compile_alone(mpi/api.cpp)
  set(message_sources api_others api_requests api_transfers channel chunks coder context exchange
    exchange_probes exchange_receives exchange_sendrecv exchange_sends incoming payload policy receiver
    requests sender start stock)
  list(TRANSFORM message_sources PREPEND messages/)
  set(call_sources api buffers choice collective collective_call collective_choice collective_operations
    contest cuda_awareness datatype job observer roll_call wrapper ${message_sources})
  list(TRANSFORM call_sources REPLACE .+ mpi/\\0.cpp)
  foreach(kind ${VENTURI_MPI_KINDS})
    set(calls venturi_mpi_${kind})
    venturi_add_drop_in(${calls} mpi common.cpp forecast.cpp ${call_sources})
    # It is opened by its file's name, which is the only one that a wheel has.
    set_property(TARGET ${calls} PROPERTY VERSION)
    set_property(TARGET ${calls} PROPERTY SOVERSION)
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
      venturi_add_bridge(${calls} mpi)
      venturi_add_bridge(${calls} mpich)
    endif()
  endforeach()
endif()
