set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_library(libcdsprpc MODULE mock_driver.cc)

if(TARGET staffa_ort)
  add_executable(ort_host ort_host.cc)
  target_include_directories(ort_host SYSTEM PRIVATE ${STAFFA_ORT_HEADERS})
  target_compile_options(ort_host PRIVATE -O1)
endif()
