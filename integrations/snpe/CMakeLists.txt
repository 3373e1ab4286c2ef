# libSNPE has SNPE's C interface. The C++ one is headers, which reach Staffa through it.
file(GLOB library_sources CONFIGURE_DEPENDS library/*.cc)
add_library(snpe_library SHARED ${library_sources})
add_library(staffa::snpe ALIAS snpe_library)
unite_by_folder(snpe_library)
target_include_directories(snpe_library PUBLIC include/zdl INTERFACE ${STAFFA_INCLUDE_DIR}/staffa)
target_compile_definitions(snpe_library PRIVATE STAFFA_BUILDING_SNPE)
target_compile_options(snpe_library PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(snpe_library PRIVATE staffa::staffa)
limit_exports(snpe_library ${CMAKE_CURRENT_SOURCE_DIR}/library)
# Closing it must not unload libstaffa, whose drivers may have left threads behind.
target_link_options(snpe_library PRIVATE $<$<NOT:$<BOOL:${WIN32}>>:LINKER:-z,nodelete>)
# As SNPE's own, its soname has no version.
set_target_properties(snpe_library PROPERTIES OUTPUT_NAME SNPE INSTALL_RPATH $ORIGIN)

if(NOT STAFFA_BUILD_CLI)
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS tools/*.cc)
add_executable(staffa_snpe ${sources})
unite_by_folder(staffa_snpe)
target_include_directories(staffa_snpe PRIVATE include/zdl)
set_target_properties(staffa_snpe PROPERTIES OUTPUT_NAME staffa-snpe)
target_link_libraries(staffa_snpe PRIVATE staffa_commands)

set(links qairt-converter qairt-dlc-info qairt-quantizer snpe-diagview snpe-dlc-graph-prepare snpe-dlc-info
          snpe-dlc-quant snpe-dlc-quantize snpe-net-run snpe-onnx-to-dlc snpe-platform-validator
          snpe-tflite-to-dlc snpe-throughput-net-run)
list(TRANSFORM links PREPEND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/)
if(WIN32)
  # Few users of Windows may make links.
  list(TRANSFORM links APPEND .exe)
  foreach(link IN LISTS links)
    add_custom_command(TARGET staffa_snpe POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:staffa_snpe> ${link})
  endforeach()
else()
  file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  foreach(link IN LISTS links)
    file(CREATE_LINK staffa-snpe ${link} SYMBOLIC)
  endforeach()
endif()
set(STAFFA_SNPE_LINKS ${links} PARENT_SCOPE)
