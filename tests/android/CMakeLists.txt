# What the tests of Android's branches load on Linux.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mocks)
add_library(vndksupport MODULE mock_vndksupport.cc)
add_library(OpenCL-pixel MODULE mock_pixel_opencl.cc)
foreach(mock vndksupport OpenCL-pixel)
  target_link_libraries(${mock} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

# It lies apart from any skel, as in an app.
if(TARGET staffa_carried_skels)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/app)
  add_staffa_library(staffa_with_skels)
  target_link_libraries(staffa_with_skels PRIVATE staffa_carried_skels)
endif()
