# What `cpack` makes.
set(CPACK_GENERATOR TGZ)
find_program(VENTURI_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(VENTURI_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME venturi-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR Venturi)
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION
  "Send, receive and collectives with NCCL's calling conventions, which compress one
chunk while the one before crosses the link, and drop-ins for unmodified NCCL,
PyTorch and MPI programs.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The Venturi project" CACHE STRING "Whom the .deb names")
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/before_deb.cmake)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/dropin)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# These are run, or opened at run time, so dpkg does not see them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libucx0, mpi-default-bin")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libnccl2, mpi-default-dev, python3-matplotlib")
include(CPack)
