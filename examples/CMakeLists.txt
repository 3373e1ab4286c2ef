add_executable(classify classify.c)
set_target_properties(classify PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(classify PRIVATE -Wpedantic)
target_link_libraries(classify PRIVATE staffa::staffa)

find_package(PNG REQUIRED)
add_executable(detect detect/main.cc detect/canvas.cc detect/yolox.cc)
set_target_properties(detect PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
target_link_libraries(detect PRIVATE staffa::staffa PNG::PNG)

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(udo)
endif()
