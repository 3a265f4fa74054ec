venturi_add_layer(venturi_pipeline
  plan/geometry.cpp plan/operation.cpp plan/plan.cpp
  engine/failure.cpp engine/program.cpp engine/history/memory.cpp
  engine/polled/executor.cpp engine/polled/worker.cpp
  transport/bootstrap.cpp transport/connections.cpp)
venturi_compile_alone(transport/bootstrap.cpp)
target_link_libraries(venturi_pipeline PUBLIC venturi_codec)
if(VENTURI_WITH_CUDA)
  target_sources(venturi_pipeline PRIVATE engine/polled/gpu_worker.cpp engine/resident/call_order.cpp
    engine/resident/executor.cpp engine/resident/launcher.cu engine/resident/shared_gpu.cpp)
  target_sources(venturi_kernels PRIVATE
    engine/resident/delta_kernel.cu engine/resident/float_kernel.cu engine/resident/full_kernel.cu
    engine/resident/small_kernels.cu)
else()
  target_sources(venturi_pipeline PRIVATE engine/resident/executor_none.cpp)
endif()

file(GLOB transports CONFIGURE_DEPENDS transport/*/CMakeLists.txt)
list(TRANSFORM transports REPLACE "/CMakeLists.txt$" "")
foreach(folder ${transports})
  add_subdirectory(${folder})
endforeach()
