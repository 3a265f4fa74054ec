cmake_minimum_required(VERSION 3.22)

file(STRINGS comm/include/venturi.h version_lines REGEX "^#define VENTURI_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version_lines REPLACE ".* " "")
list(JOIN version_lines "." version)
project(venturi VERSION ${version} LANGUAGES C CXX)

set(VENTURI_CUDA AUTO CACHE STRING "Build the GPU code: ON, OFF, or AUTO if nvcc is found")
set(VENTURI_MPI AUTO CACHE STRING "Build the mpi link and the command: ON, OFF, or AUTO")
option(VENTURI_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(VENTURI_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include(cmake/dependencies.cmake)
include(cmake/layer.cmake)

# Includes point only up this list.
add_subdirectory(base)
add_subdirectory(codec)
add_subdirectory(pipeline)
add_subdirectory(comm)
if(PROJECT_IS_TOP_LEVEL OR VENTURI_TESTS)
  add_subdirectory(tools)
endif()
if(VENTURI_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
