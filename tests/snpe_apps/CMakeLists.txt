# Applications of SNPE's interfaces, in the oldest C and C++ that those allow.
foreach(source c_interface.c c_mistakes.c idioms.cc tensors.cc user_buffers.cc)
  cmake_path(GET source STEM name)
  add_executable(snpe_${name} ${source})
  set_target_properties(snpe_${name} PROPERTIES C_STANDARD 99 CXX_STANDARD 11
                                                RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(snpe_${name} PRIVATE -Wpedantic -O0)
  target_link_libraries(snpe_${name} PRIVATE staffa::snpe)
endforeach()
