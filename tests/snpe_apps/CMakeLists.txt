# Applications of SNPE's C++ interface, in the oldest C++ that it allows.
foreach(name tensors user_buffers)
  add_executable(snpe_${name} ${name}.cc)
  set_target_properties(snpe_${name} PROPERTIES CXX_STANDARD 11 RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_options(snpe_${name} PRIVATE -Wpedantic -O0)
  target_link_libraries(snpe_${name} PRIVATE staffa_zdl)
endforeach()
