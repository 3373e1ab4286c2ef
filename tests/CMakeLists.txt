find_package(GTest CONFIG REQUIRED)

# `unit` reaches into the library; `api` has only what a user has. The Python tests drive the command.
function(add_suite name library)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_executable(${name}_tests ${sources})
  unite_by_folder(${name}_tests)
  target_include_directories(${name}_tests PRIVATE .)
  target_compile_options(${name}_tests PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(${name}_tests PRIVATE ${library} GTest::gmock GTest::gtest_main)
  add_dependencies(${name}_tests staffa)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()
add_suite(unit staffa_core)
add_suite(api staffa)

add_library(mock_fastrpc MODULE support/mock_fastrpc.cc)
target_link_libraries(mock_fastrpc PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(mock_fastrpc PROPERTIES OUTPUT_NAME cdsprpc LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/device)

# It needs the real library, in which dlsym then finds every function that the mock leaves alone.
find_library(OPENCL_LOADER libOpenCL.so.1)
if(OPENCL_LOADER AND NOT CMAKE_CROSSCOMPILING)
  add_library(mock_opencl MODULE support/mock_opencl.cc)
  target_include_directories(mock_opencl SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
  target_link_options(mock_opencl PRIVATE LINKER:--no-as-needed)
  target_link_libraries(mock_opencl PRIVATE ${OPENCL_LOADER} ${CMAKE_DL_LIBS})
  set_target_properties(mock_opencl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

if(STAFFA_HAVE_HEXAGON)
  set(objects "")
  hexagon_compile(objects FOLDER probe SOURCES support/probe_skel.cc
                  FLAGS -mcpu=hexagonv66 -fPIC -I${PROJECT_SOURCE_DIR}/dsp ${STAFFA_HVX_FLAGS})
  hexagon_link_library(${CMAKE_CURRENT_BINARY_DIR}/libprobe_skel.so "${objects}")
  add_custom_target(probe_skel DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/libprobe_skel.so)
  add_dependencies(unit_tests probe_skel)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(snpe_apps)
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)
endif()
add_subdirectory(plain_package)
