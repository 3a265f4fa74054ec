venturi_add_layer(venturi_base
  cores.cpp error.cpp gpu_distance.cpp helper_threads.cpp limits.cpp log.cpp memory.cpp options.cpp
  parse.cpp postponed_frees.cpp surroundings.cpp trace.cpp verdict.cpp)
set_source_files_properties(trace.cpp PROPERTIES
  COMPILE_DEFINITIONS VENTURI_WITH_NVTX=$<BOOL:${NVTX_INCLUDE_DIR}>)
if(NVTX_INCLUDE_DIR)
  target_include_directories(venturi_base SYSTEM PRIVATE ${NVTX_INCLUDE_DIR})
endif()
target_link_libraries(venturi_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
if(VENTURI_WITH_CUDA)
  target_sources(venturi_base PRIVATE device_cuda.cpp driver.cpp host_pins.cpp stream_reserve.cpp)
  # The static runtime opens the driver at run time, so the library loads where there is none.
  target_link_libraries(venturi_base PUBLIC CUDA::cudart_static)
else()
  target_sources(venturi_base PRIVATE device_none.cpp)
endif()
