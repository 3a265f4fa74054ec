# The MPICH that a bridge names is the program's own, so the package does not depend on one.
if(CPACK_GENERATOR STREQUAL "DEB")
  file(WRITE ${CPACK_TEMPORARY_DIRECTORY}/debian/shlibs.local "libmpi 12\nlibmpich 12\n")
endif()
