# The tests use it too.
venturi_add_layer(venturi_support
  support/buffer.cpp support/call.cpp support/generate.cpp support/reference.cpp)
venturi_compile_alone(support/buffer.cpp)
target_link_libraries(venturi_support PUBLIC venturi_base)
if(VENTURI_WITH_CUDA)
  target_sources(venturi_support PRIVATE support/busy.cu support/same_bytes.cu)
endif()

venturi_add_layer(venturi_files
  files/base.cpp files/base_on_disk.cpp files/pairing.cpp
  files/block_queue.cpp files/drafts.cpp files/entry.cpp files/file_type.cpp files/file_view.cpp
  files/frame_coder.cpp files/gguf.cpp files/input_file.cpp files/inspect.cpp files/layout.cpp
  files/listing.cpp files/npy.cpp files/open_stream.cpp files/output_file.cpp files/output_folder.cpp
  files/packed_reader.cpp files/packed_writer.cpp files/piece_reader.cpp files/runs.cpp
  files/safetensors.cpp files/torch_storages.cpp files/zip.cpp
  files/field_code.cpp files/rans.cpp files/rans_avx2.cpp)
venturi_compile_alone(files/field_code.cpp)
set_source_files_properties(files/field_code.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_include_directories(venturi_files SYSTEM PRIVATE ${MINIZIP_INCLUDE_DIR} PUBLIC ${DEFLATE_INCLUDE_DIR})
target_link_libraries(venturi_files
  PRIVATE venturi_support nlohmann_json::nlohmann_json ${MINIZIP_LIBRARY}
  PUBLIC venturi_codec ZLIB::ZLIB ${DEFLATE_LIBRARY})

venturi_add_layer(venturi_link_text info/links.cpp)
target_link_libraries(venturi_link_text PUBLIC venturi_comm)

venturi_add_layer(venturi_callers support/call_venturi.cpp support/mpi.cpp)
target_link_libraries(venturi_callers PUBLIC venturi venturi_pipeline venturi_support)
target_compile_definitions(venturi_callers PRIVATE VENTURI_WITH_MPI=$<BOOL:${VENTURI_WITH_MPI}>)
if(VENTURI_WITH_MPI)
  venturi_add_layer(venturi_mpi_caller support/call_mpi.cpp)
  target_link_libraries(venturi_mpi_caller PUBLIC venturi_support venturi_pipeline_mpi)
  venturi_add_module(venturi_tools_mpi support/mpi_module.cpp)
  target_link_libraries(venturi_tools_mpi PRIVATE venturi venturi_mpi_caller)
  add_dependencies(venturi_callers venturi_tools_mpi)
endif()
if(VENTURI_WITH_NCCL)
  target_sources(venturi_callers PRIVATE support/call_nccl.cpp)
endif()

venturi_add_layer(venturi_bench_runs
  bench/codec_runs.cpp bench/contender.cpp bench/sample.cpp bench/workbench.cpp bench/workload.cpp)
target_link_libraries(venturi_bench_runs PUBLIC venturi_callers venturi_files)

venturi_add_layer(venturi_summary run/summary.cpp)
target_link_libraries(venturi_summary PUBLIC venturi_tally PRIVATE venturi_pipeline nlohmann_json::nlohmann_json)
venturi_optimise_for_size(venturi_summary)

add_executable(venturi_command
  main.cpp files/commands.cpp info/command.cpp info/machine.cpp
  run/command.cpp run/environment.cpp run/job_file.cpp run/reporter.cpp
  bench/codec_bench.cpp bench/comm_bench.cpp bench/command.cpp bench/copy_peer.cpp bench/matmul.cpp
  bench/mpi_peer.cpp bench/nvcomp_peer.cpp bench/report.cpp bench/summary.cpp bench/trace.cpp
  bench/venturi_transport.cpp bench/zstd_peer.cpp)
if(VENTURI_WITH_NVCOMP)
  target_include_directories(venturi_command SYSTEM PRIVATE ${NVCOMP_INCLUDE_DIR})
  set_property(TARGET venturi_command APPEND PROPERTY BUILD_RPATH ${nvcomp_folders})
endif()
set_source_files_properties(bench/nvcomp_peer.cpp PROPERTIES
  COMPILE_DEFINITIONS VENTURI_WITH_NVCOMP=$<BOOL:${VENTURI_WITH_NVCOMP}>)
if(VENTURI_WITH_NCCL)
  target_sources(venturi_command PRIVATE bench/nccl_peer.cpp)
endif()
set_target_properties(venturi_command PROPERTIES OUTPUT_NAME venturi EXPORT_NAME command)
venturi_optimise_for_size(venturi_command)
add_executable(venturi::command ALIAS venturi_command)
target_link_libraries(venturi_command PRIVATE
  venturi_bench_runs venturi_link_text venturi_summary CLI11::CLI11
  nlohmann_json::nlohmann_json)
# Here they are left to the target `all`, since scripts/demo has no use for them.
if(NOT PROJECT_IS_TOP_LEVEL)
  add_dependencies(venturi_command venturi_mpi)
  if(VENTURI_WITH_NCCL)
    add_dependencies(venturi_command venturi_as_nccl)
  endif()
endif()

# For scripts/benchmark. They are not installed.
venturi_add_layer(venturi_comparison bench/dropin/comparison.cpp)
target_link_libraries(venturi_comparison PUBLIC venturi_support)
if(VENTURI_WITH_MPI)
  add_executable(venturi_mpi_bench bench/dropin/mpi.cpp)
  target_link_libraries(venturi_mpi_bench PRIVATE venturi_comparison MPI::MPI_CXX)
  add_executable(venturi_mpi_messages_bench bench/dropin/mpi_messages.cpp)
  target_link_libraries(venturi_mpi_messages_bench PRIVATE venturi_comparison MPI::MPI_CXX ${CMAKE_DL_LIBS})
endif()
if(VENTURI_WITH_NCCL)
  add_executable(venturi_nccl_bench bench/dropin/nccl.cpp)
  target_link_libraries(venturi_nccl_bench PRIVATE venturi_comparison venturi_pipeline venturi_nccl CLI11::CLI11)
endif()

# Laid out in the build as it is installed.
configure_file(report/venturi-report ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/venturi-report COPYONLY)
foreach(module __init__ command page results sweep)
  configure_file(report/venturi_report/${module}.py
    ${PROJECT_BINARY_DIR}/share/venturi/venturi_report/${module}.py COPYONLY)
endforeach()
