# The compiler settings of all our own targets.
add_library(venturi_settings INTERFACE)
target_include_directories(venturi_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_features(venturi_settings INTERFACE cxx_std_20)
target_compile_definitions(venturi_settings INTERFACE
  VENTURI_WITH_CUDA=$<BOOL:${VENTURI_WITH_CUDA}>
  VENTURI_WITH_NCCL=$<BOOL:${VENTURI_WITH_NCCL}>)
# Reductions promise the same bits everywhere, so no compiler may fuse a product and a sum.
target_compile_options(venturi_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-ffp-contract=off>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-Xcompiler=-Wall>")
# Several libraries hold the same layers, so each keeps only what it uses.
target_compile_options(venturi_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:-ffunction-sections;-fdata-sections;-fno-semantic-interposition>")
target_link_options(venturi_settings INTERFACE LINKER:--gc-sections,--as-needed)
# A project that fetches this one and names no build type still gets a fast codec.
target_compile_options(venturi_settings INTERFACE $<$<CONFIG:>:-O3>)
if(VENTURI_WITH_CUDA AND CMAKE_VERSION VERSION_LESS 3.25.2)
  # These releases do not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  list(APPEND CMAKE_CUDA_COMPILE_FEATURES cuda_std_20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
if(VENTURI_WERROR)
  target_compile_options(venturi_settings INTERFACE
    "$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xcompiler=-Werror>")
endif()

# The presets join a target's files, which halves their time. These have names that clash, or are
# linked without the rest.
function(venturi_compile_alone)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# For code that touches no message's bytes.
function(venturi_optimise_for_size name)
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES -O2)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-Os>)
  endif()
endfunction()

# A part that is loaded when it is used, so that nothing else links what it needs.
function(venturi_add_module name)
  add_library(${name} MODULE ${ARGN})
  target_link_options(${name} PRIVATE LINKER:--no-undefined
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/module.map)
  set_property(GLOBAL APPEND PROPERTY VENTURI_MODULES ${name})
endfunction()

# A layer is a static library that ends up, hidden, inside libventuri.
function(venturi_add_layer name)
  add_library(${name} STATIC ${ARGN})
  target_link_libraries(${name} PUBLIC venturi_settings)
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
endfunction()
