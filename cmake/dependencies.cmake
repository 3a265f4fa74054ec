# Sets VENTURI_WITH_CUDA, VENTURI_WITH_NCCL, VENTURI_WITH_NVCOMP, VENTURI_WITH_UCX,
# VENTURI_WITH_MPI and VENTURI_WITH_TOOLS.

find_package(Threads REQUIRED)
find_path(LZ4_INCLUDE_DIR lz4.h REQUIRED)
find_library(LZ4_LIBRARY lz4 REQUIRED)

set(VENTURI_WITH_CUDA OFF)
set(VENTURI_WITH_NCCL OFF)
if(VENTURI_CUDA)
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    find_program(VENTURI_NVCC nvcc HINTS ENV CUDA_HOME PATH_SUFFIXES bin
                 PATHS /usr/local/cuda ${PROJECT_SOURCE_DIR}/.cache/cuda/nvidia/cu13)
    if(VENTURI_NVCC)
      set(CMAKE_CUDA_COMPILER ${VENTURI_NVCC})
    endif()
  endif()
  if(CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX} OR NOT VENTURI_CUDA STREQUAL "AUTO")
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      # The GPUs of this machine, or Hopper if it has none.
      execute_process(
        COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
        OUTPUT_VARIABLE capabilities ERROR_QUIET)
      string(REGEX MATCHALL "[0-9]+\\.[0-9]\n" capabilities "${capabilities}")
      list(TRANSFORM capabilities REPLACE "[.\n]" "")
      list(REMOVE_DUPLICATES capabilities)
      if(NOT capabilities)
        set(capabilities 90)
      endif()
      set(CMAKE_CUDA_ARCHITECTURES ${capabilities} CACHE STRING "GPU architectures")
    endif()
    enable_language(CUDA)
    find_package(CUDAToolkit 12.1 REQUIRED)
    set(VENTURI_WITH_CUDA ON)
    set(VENTURI_TOOLKIT ${CUDAToolkit_BIN_DIR}/.. CACHE INTERNAL "For scripts/lint")
    # Only the header: the library is found at run time.
    find_path(NCCL_INCLUDE_DIR nccl.h HINTS ENV NCCL_HOME ${CUDAToolkit_INCLUDE_DIRS}
              PATHS ${PROJECT_SOURCE_DIR}/.cache/nccl/nvidia/nccl PATH_SUFFIXES include)
    if(NCCL_INCLUDE_DIR)
      set(VENTURI_WITH_NCCL ON)
      cmake_path(GET NCCL_INCLUDE_DIR PARENT_PATH nccl_prefix)
      if(EXISTS ${nccl_prefix}/lib/libnccl.so.2)
        list(APPEND CMAKE_BUILD_RPATH ${nccl_prefix}/lib)
      endif()
    endif()
  endif()
endif()

if(VENTURI_WITH_CUDA)
  find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
endif()

# The benchmark's peer, and no part of the library. Only the headers: it is found at run time.
set(VENTURI_WITH_NVCOMP OFF)
if(VENTURI_WITH_CUDA)
  file(GLOB wheels $ENV{VIRTUAL_ENV}/lib/python3*/site-packages/nvidia/libnvcomp)
  find_path(NVCOMP_INCLUDE_DIR nvcomp/cascaded.h HINTS ENV NVCOMP_HOME ENV CONDA_PREFIX ${wheels}
            PATHS ${PROJECT_SOURCE_DIR}/.cache/nvcomp/nvidia/libnvcomp PATH_SUFFIXES include)
  if(NVCOMP_INCLUDE_DIR)
    file(STRINGS ${NVCOMP_INCLUDE_DIR}/nvcomp/version.h nvcomp_is_known
         REGEX "define NVCOMP_VER_MAJOR +[56]$")
  endif()
  if(nvcomp_is_known)
    set(VENTURI_WITH_NVCOMP ON)
    cmake_path(GET NVCOMP_INCLUDE_DIR PARENT_PATH nvcomp_prefix)
    file(GLOB nvcomp_folders ${nvcomp_prefix}/lib64 ${nvcomp_prefix}/lib)
  endif()
endif()

# Only the headers: the library is found at run time.
set(VENTURI_WITH_UCX OFF)
if(VENTURI_UCX)
  find_path(UCX_INCLUDE_DIR ucp/api/ucp.h HINTS ENV UCX_HOME PATH_SUFFIXES include)
  if(UCX_INCLUDE_DIR)
    set(VENTURI_WITH_UCX ON)
  elseif(NOT VENTURI_UCX STREQUAL "AUTO")
    message(FATAL_ERROR "VENTURI_UCX is on, but UCX's headers (libucx-dev) were not found")
  endif()
endif()

set(VENTURI_WITH_MPI OFF)
if(VENTURI_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  if(VENTURI_MPI STREQUAL "AUTO")
    find_package(MPI COMPONENTS CXX)
  else()
    find_package(MPI REQUIRED COMPONENTS CXX)
  endif()
  if(MPI_FOUND)
    set(VENTURI_WITH_MPI ON)
  endif()
endif()

set(VENTURI_WITH_TOOLS OFF)
if(VENTURI_TOOLS OR VENTURI_TESTS OR VENTURI_FUZZ)
  set(need REQUIRED)
  if(VENTURI_TOOLS STREQUAL "AUTO" AND NOT PROJECT_IS_TOP_LEVEL AND NOT VENTURI_TESTS)
    set(need QUIET)
  endif()
  find_package(nlohmann_json ${need})
  find_package(ZLIB ${need})
  if(VENTURI_WITH_MPI)
    find_package(CLI11 ${need})
  endif()
  if(nlohmann_json_FOUND AND ZLIB_FOUND AND (CLI11_FOUND OR NOT VENTURI_WITH_MPI))
    set(VENTURI_WITH_TOOLS ON)
  else()
    message(STATUS "Venturi: the commands need CLI11, nlohmann-json and zlib, and are not built")
  endif()
endif()

message(STATUS
  "Venturi: CUDA ${VENTURI_WITH_CUDA}, NCCL ${VENTURI_WITH_NCCL}, "
  "UCX ${VENTURI_WITH_UCX}, MPI ${VENTURI_WITH_MPI}, nvCOMP ${VENTURI_WITH_NVCOMP}")
