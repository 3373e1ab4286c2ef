# find_package(staffa) gives the targets staffa::staffa, staffa::snpe for SNPE's interfaces, staffa::mnn for MNN's
# backend, and staffa::udo, which has only the headers of user-defined operators. It also gives the function
# staffa_add_dsp_library. This file lies in PREFIX/lib/cmake/staffa.
get_filename_component(STAFFA_PREFIX ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
set(STAFFA_INCLUDE_DIR ${STAFFA_PREFIX}/include)
set(STAFFA_DSP_SUPPORT_DIR ${STAFFA_PREFIX}/share/staffa/dsp)

if(NOT TARGET staffa::staffa)
  add_library(staffa::staffa SHARED IMPORTED)
  set_target_properties(staffa::staffa PROPERTIES IMPORTED_LOCATION ${STAFFA_PREFIX}/lib/libstaffa.so
                                                  INTERFACE_INCLUDE_DIRECTORIES ${STAFFA_INCLUDE_DIR})
  add_library(staffa::snpe SHARED IMPORTED)
  set_target_properties(staffa::snpe PROPERTIES IMPORTED_LOCATION ${STAFFA_PREFIX}/lib/libSNPE.so
                                                INTERFACE_INCLUDE_DIRECTORIES ${STAFFA_INCLUDE_DIR}/zdl)
  if(WIN32)
    set_target_properties(staffa::snpe PROPERTIES IMPORTED_LOCATION ${STAFFA_PREFIX}/bin/SNPE.dll
                                                  IMPORTED_IMPLIB ${STAFFA_PREFIX}/lib/SNPE.lib)
    set_target_properties(staffa::staffa PROPERTIES IMPORTED_LOCATION ${STAFFA_PREFIX}/bin/staffa.dll
                                                    IMPORTED_IMPLIB ${STAFFA_PREFIX}/lib/staffa.lib)
  endif()
  if(EXISTS ${STAFFA_PREFIX}/lib/libstaffa_mnn.so)
    add_library(staffa::mnn SHARED IMPORTED)
    set_target_properties(staffa::mnn PROPERTIES IMPORTED_LOCATION ${STAFFA_PREFIX}/lib/libstaffa_mnn.so
                                                 INTERFACE_INCLUDE_DIRECTORIES ${STAFFA_INCLUDE_DIR})
  endif()
  add_library(staffa::udo INTERFACE IMPORTED)
  target_include_directories(staffa::udo INTERFACE ${STAFFA_INCLUDE_DIR} ${STAFFA_INCLUDE_DIR}/staffa)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/hexagon.cmake)
