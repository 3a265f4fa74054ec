venturi_add_layer(venturi_pipeline
  bootstrap.cpp geometry.cpp operation.cpp plan.cpp
  device/cpu_executor.cpp device/endpoint.cpp device/fabric.cpp device/program.cpp
  host/executor.cpp host/handshake.cpp host/rings.cpp host/staging.cpp host/worker.cpp
  links/device_segment.cpp links/interface.cpp links/mesh.cpp links/peer_probe.cpp
  links/round_link.cpp links/round_scheduler.cpp links/segment.cpp links/shared_segment.cpp
  links/socket.cpp links/ucx_junction.cpp links/ucx_routes.cpp links/shaping.cpp)
target_link_libraries(venturi_pipeline PUBLIC venturi_codec)
if(VENTURI_WITH_CUDA)
  target_sources(venturi_pipeline PRIVATE
    device/call_order.cpp device/gpu_executor.cpp device/moving_kernel.cu device/reducing_kernel.cu
    device/resident.cu device/shared_gpu.cpp host/gpu_worker.cpp)
else()
  target_sources(venturi_pipeline PRIVATE device/gpu_executor_none.cpp)
endif()
if(VENTURI_WITH_NCCL)
  target_sources(venturi_pipeline PRIVATE
    links/nccl_bootstrap.cpp links/nccl_calls.cpp links/nccl_communicator.cpp
    links/nccl_library.cpp)
  target_include_directories(venturi_pipeline SYSTEM PUBLIC ${NCCL_INCLUDE_DIR})
else()
  target_sources(venturi_pipeline PRIVATE links/nccl_none.cpp)
endif()
if(VENTURI_WITH_UCX)
  target_sources(venturi_pipeline PRIVATE
    links/ucx_backlog.cpp links/ucx_connection.cpp links/ucx_mover.cpp links/ucx_peer.cpp
    links/ucx_proxy.cpp links/ucx_stripe.cpp links/ucx_worker.cpp)
  target_include_directories(venturi_pipeline SYSTEM PRIVATE ${UCX_INCLUDE_DIR})
else()
  target_sources(venturi_pipeline PRIVATE links/ucx_none.cpp)
endif()

# Apart from the rest, so that what needs no MPI does not link it.
if(VENTURI_WITH_MPI)
  venturi_add_layer(venturi_pipeline_mpi links/mpi_communicator.cpp links/mpi_link.cpp)
  target_link_libraries(venturi_pipeline_mpi PUBLIC venturi_pipeline MPI::MPI_CXX)
endif()
