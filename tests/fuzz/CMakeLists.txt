# The preset `fuzz` has the compiler and its flags.
foreach(target frames round_trips files settings)
  add_executable(fuzz_${target} ${target}.cpp)
  target_link_libraries(fuzz_${target} PRIVATE venturi_files)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_settings PRIVATE ../../pipeline/transport/net/interface.cpp)

add_executable(fuzz_seeds seeds.cpp ../harness/kinds.cpp)
target_link_libraries(fuzz_seeds PRIVATE venturi_files venturi_support)
target_compile_definitions(fuzz_seeds PRIVATE TEST_FOLDER="${PROJECT_SOURCE_DIR}/tests")
