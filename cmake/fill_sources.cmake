# cmake -DSTAFFA_SOURCES=FOLDER -P fill_sources.cmake
#
# Adds each pinned tarball that the folder lacks, from Debian's archive, or from upstream once Debian has dropped it.
cmake_minimum_required(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/sources.cmake)

foreach(name IN LISTS STAFFA_PINS)
  find_tarball(tarball ${name} ${STAFFA_SOURCES})
  if(NOT tarball)
    message(STATUS "Downloading ${name} ${pin_${name}_version}")
    download_tarball(${STAFFA_SOURCES}/${name}-${pin_${name}_version}.tar ${name} debian upstream)
  endif()
endforeach()
