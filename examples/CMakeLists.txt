# Also a project of its own, against an installed Venturi:
#   cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/examples
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET venturi::venturi)
  project(venturi_examples LANGUAGES C CXX)
  find_package(venturi REQUIRED)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
  endif()
endif()

function(add_example source)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_compile_features(example_${name} PRIVATE cxx_std_17)
  target_link_libraries(example_${name} PRIVATE venturi::venturi ${ARGN}
    $<TARGET_NAME_IF_EXISTS:venturi_settings>)
endfunction()

add_example(allreduce.c)
add_example(weight_sync.cpp)
if(TARGET CUDA::cudart_static)
  add_example(cpu_to_gpu.cpp CUDA::cudart_static)
  add_example(halo_exchange.cu CUDA::cudart_static)
  add_example(table_columns.cpp CUDA::cudart_static)
endif()
