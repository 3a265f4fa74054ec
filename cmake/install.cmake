# The folders are bin and lib on every system, as in the build: `venturi run` looks for the drop-ins in
# ../lib. Nothing that is installed names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)

set(exported venturi)
set(headers venturi.h venturi.hpp venturi_codec.h)
get_property(loaded GLOBAL PROPERTY VENTURI_MODULES)
list(APPEND loaded venturi_mpi)
if(VENTURI_WITH_MPI)
  list(APPEND headers venturi_mpi.h venturi_mpi.hpp)
  list(TRANSFORM VENTURI_MPI_KINDS PREPEND venturi_mpi_ OUTPUT_VARIABLE kinds)
  list(APPEND loaded ${kinds})
endif()
if(VENTURI_WITH_NCCL)
  list(APPEND loaded venturi_nccl)
  set_target_properties(venturi_as_nccl PROPERTIES INSTALL_RPATH $ORIGIN/..)
  install(TARGETS venturi_as_nccl LIBRARY DESTINATION lib/venturi)
  install(FILES dropin/jax/jax_plugins/__init__.py DESTINATION lib/venturi/jax_plugins)
endif()
if(VENTURI_WITH_CUDA)
  list(APPEND exported venturi_kernels)
endif()
set_target_properties(${exported} ${loaded} PROPERTIES INSTALL_RPATH $ORIGIN)
if(TARGET venturi_command)
  list(APPEND exported venturi_command)
  set_target_properties(venturi_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  install(PROGRAMS tools/report/venturi-report DESTINATION bin)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/venturi DESTINATION share)
endif()
# A cluster's MPI is seldom where the loader looks.
set_target_properties(${exported} ${loaded} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(PROJECT_IS_TOP_LEVEL)
  install(CODE "set(CMAKE_INSTALL_DO_STRIP $<CONFIG:Release>)")
endif()
install(TARGETS ${exported} EXPORT venturi
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS ${loaded} LIBRARY DESTINATION lib)
list(TRANSFORM headers PREPEND include/)
install(FILES ${headers} DESTINATION include)
install(FILES LICENSE README.md DESTINATION share/doc/venturi)
install(DIRECTORY docs examples DESTINATION share/doc/venturi PATTERN __pycache__ EXCLUDE)

set(generated ${PROJECT_BINARY_DIR}/package)
configure_file(cmake/venturi-config.cmake.in ${generated}/venturi-config.cmake @ONLY)
write_basic_package_version_file(${generated}/venturi-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(EXPORT venturi NAMESPACE venturi:: FILE venturi-targets.cmake DESTINATION lib/cmake/venturi)
install(FILES ${generated}/venturi-config.cmake ${generated}/venturi-config-version.cmake
  DESTINATION lib/cmake/venturi)

configure_file(cmake/venturi.pc.in ${generated}/venturi.pc @ONLY)
install(FILES ${generated}/venturi.pc DESTINATION lib/pkgconfig)
