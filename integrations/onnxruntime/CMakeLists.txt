# The plug-in is built on the oldest headers that it supports, and links no ONNX Runtime library.
set(oldest 1.24)
set(package onnxruntime-cpp-1.24.2-hc421db2_0_cpu)
set(digest b7bfb985994f2fd5efec3e513e07f4ee54b5b452db93f9e3c377fbffc4a1561c)
set(STAFFA_ORT_INCLUDE_DIR "" CACHE PATH "The folder of onnxruntime_ep_c_api.h. Empty: download it")
set(STAFFA_CONDA_CHANNEL https://conda.anaconda.org/conda-forge CACHE STRING "Where ONNX Runtime's headers come from")

set(headers ${STAFFA_ORT_INCLUDE_DIR})
if(NOT headers)
  # They suit every platform.
  fetch_tree(headers ${package}-headers ${STAFFA_CONDA_CHANNEL}/linux-64/${package}.conda ${digest} include/onnxruntime/core/session)
  if(NOT headers)
    message(WARNING "libstaffa_ort.so is left out. Name the folder of ONNX Runtime's headers in STAFFA_ORT_INCLUDE_DIR")
    return()
  endif()
endif()

install(FILES ${headers}/LICENSE DESTINATION ${STAFFA_INSTALL_ROOT}share/licenses/onnxruntime OPTIONAL)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(staffa_ort MODULE ${sources})
unite_by_folder(staffa_ort)
set(STAFFA_ORT_HEADERS ${headers} CACHE INTERNAL "The headers in use")
target_include_directories(staffa_ort SYSTEM PRIVATE ${headers})
target_compile_definitions(staffa_ort PRIVATE STAFFA_OLDEST_ORT="${oldest}")
target_compile_options(staffa_ort PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(staffa_ort PRIVATE staffa::staffa)
limit_exports(staffa_ort ${CMAKE_CURRENT_SOURCE_DIR})
# Unregistering must not unload libstaffa, whose drivers may have left threads behind. On Windows it sees to that itself.
target_link_options(staffa_ort PRIVATE $<$<NOT:$<BOOL:${WIN32}>>:LINKER:-z,nodelete>)
set_target_properties(staffa_ort PROPERTIES INSTALL_RPATH $ORIGIN)
