# SNPE's C++ interface is headers alone.
add_library(staffa_zdl INTERFACE)
target_include_directories(staffa_zdl INTERFACE include/zdl)
target_link_libraries(staffa_zdl INTERFACE staffa::staffa)

if(NOT STAFFA_BUILD_CLI)
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS tools/*.cc)
add_executable(staffa_snpe ${sources})
unite_by_folder(staffa_snpe)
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
