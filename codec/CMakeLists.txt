venturi_add_layer(venturi_codec
  frame.cpp cpu/accumulator.cpp cpu/codec.cpp cpu/float_tile.cpp cpu/ladder.cpp cpu/planes.cpp)
target_link_libraries(venturi_codec PUBLIC venturi_base)
if(VENTURI_WITH_CUDA)
  target_sources(venturi_codec PRIVATE gpu/codec.cu gpu/reduce_kernels.cu gpu/single_kernels.cu)
endif()
