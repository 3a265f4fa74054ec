venturi_add_layer(venturi_base
  cores.cpp error.cpp gpu_distance.cpp helper_threads.cpp limits.cpp log.cpp memory.cpp options.cpp
  parse.cpp pci.cpp postponed_frees.cpp surroundings.cpp trace.cpp verdict.cpp)
# What takes only a little of it is then spared the CUDA runtime.
set_target_properties(venturi_base PROPERTIES UNITY_BUILD OFF)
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

  # The layers add their kernels. Its interface is private, so its name has the whole version.
  add_library(venturi_kernels SHARED kernels.cpp)
  target_link_libraries(venturi_kernels PRIVATE venturi_settings CUDA::cudart_static)
  target_compile_options(venturi_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>)
  # Earlier toolkits run on drivers that could not read it.
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13)
    target_compile_options(venturi_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--compress-mode=size>)
  endif()
  target_link_options(venturi_kernels PRIVATE -static-libstdc++ LINKER:--no-undefined,-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/kernels.map)
  set_target_properties(venturi_kernels PROPERTIES
    OUTPUT_NAME venturi_kernels-${PROJECT_VERSION}
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden
    UNITY_BUILD OFF)
else()
  target_sources(venturi_base PRIVATE device_none.cpp)
endif()
