venturi_add_layer(venturi_codec
  catalog.cpp frame.cpp
  cpu/accumulator.cpp cpu/codec.cpp cpu/delta.cpp cpu/float_tile.cpp cpu/planes.cpp
  cpu/rank_steps_avx2.cpp cpu/rank_steps_portable.cpp cpu/ranks.cpp cpu/tile.cpp)
target_include_directories(venturi_codec SYSTEM PUBLIC ${LZ4_INCLUDE_DIR})
target_link_libraries(venturi_codec PUBLIC venturi_base ${LZ4_LIBRARY})
if(VENTURI_WITH_CUDA)
  target_sources(venturi_codec PRIVATE gpu/codec.cu)
  target_sources(venturi_kernels PRIVATE gpu/delta_kernels.cu gpu/reduce_kernels.cu gpu/single_kernels.cu)
  target_link_libraries(venturi_codec PUBLIC venturi_kernels)
endif()
venturi_compile_alone(cpu/delta.cpp cpu/planes.cpp cpu/rank_steps_avx2.cpp)
