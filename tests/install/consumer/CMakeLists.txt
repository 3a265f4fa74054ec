# A user's project, in C alone, that takes Venturi from a package or from REPOSITORY.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(venturi GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(venturi)
else()
  find_package(venturi 0.1 REQUIRED)
endif()

add_executable(allreduce allreduce.c)
target_link_libraries(allreduce PRIVATE venturi::venturi)
file(GENERATE OUTPUT command.txt CONTENT $<TARGET_FILE:venturi::command>)
