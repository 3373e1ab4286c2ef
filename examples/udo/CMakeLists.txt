# What `staffa udo new config.json` writes, with the kernels filled in and the support files shared.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# Each kernel's file has its own private names, as in a user's project.
set(CMAKE_UNITY_BUILD OFF)
set(project ${PROJECT_SOURCE_DIR}/cli/udo_project)
include(${project}/support/package.cmake)
add_udo_package(Example ChannelGain)

add_executable(compare_cores ${project}/support/compare_cores.cc test_cases.cc)
target_include_directories(compare_cores PRIVATE ${project})
target_link_libraries(compare_cores PRIVATE staffa::staffa)
