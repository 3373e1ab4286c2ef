set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/schema_generated.h
  COMMAND ${STAFFA_FLATC} --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/formats/stf/schema.fbs
  DEPENDS formats/stf/schema.fbs
  VERBATIM)
add_custom_target(staffa_schema DEPENDS ${generated}/schema_generated.h)

embed_texts(${generated}/opencl_kernels.inc ${CMAKE_CURRENT_SOURCE_DIR}/backends/opencl/kernels *.cl)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.cc)
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cc)
list(REMOVE_ITEM core_sources ${api_sources})
set(system posix)
set(other_system windows)
if(WIN32)
  set(system windows)
  set(other_system posix)
endif()
list(FILTER core_sources EXCLUDE REGEX "/base/(${other_system}|program)/[^/]*$")

# All but the C API. The unit tests link it too.
add_library(staffa_core OBJECT ${core_sources})
add_dependencies(staffa_core staffa_schema)
unite_by_folder(staffa_core)
target_include_directories(staffa_core PUBLIC . ${PROJECT_SOURCE_DIR}/dsp ${PROJECT_SOURCE_DIR}/include)
target_include_directories(staffa_core SYSTEM PRIVATE ${generated})
target_compile_definitions(staffa_core PRIVATE XXH_INLINE_ALL)
# The vector units that the tests run on.
target_compile_definitions(
  staffa_core PUBLIC "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Its early scheduler loads so far ahead on AArch64 that the tile of sums spills.
  set_source_files_properties(backends/cpu/simd/products.cc PROPERTIES COMPILE_OPTIONS -fno-schedule-insns)
endif()
target_link_libraries(staffa_core PUBLIC dep::highway dep::opencl-headers dep::zlib Threads::Threads ${CMAKE_DL_LIBS}
                                         $<$<BOOL:${WIN32}>:advapi32>
                      PRIVATE dep::flatbuffers dep::json dep::protozero dep::xxhash)

add_library(staffa_api OBJECT ${api_sources})
unite_by_folder(staffa_api)
target_compile_definitions(staffa_api PRIVATE STAFFA_BUILDING_LIBRARY STAFFA_VERSION="${PROJECT_VERSION}")
target_link_libraries(staffa_api PRIVATE staffa_core)

# The tests link it a second time, with the skels inside.
function(add_staffa_library name)
  add_library(${name} SHARED)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PRIVATE staffa_api staffa_core)
  limit_exports(${name} ${PROJECT_SOURCE_DIR}/src/api)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME staffa VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endfunction()
add_staffa_library(staffa)
add_library(staffa::staffa ALIAS staffa)

add_library(staffa_program STATIC EXCLUDE_FROM_ALL base/program/${system}.cc)
target_include_directories(staffa_program PUBLIC .)
if(MSVC)
  target_sources(staffa_program INTERFACE base/program/windows.manifest)
  target_link_options(staffa_program INTERFACE setargv.obj)
elseif(WIN32)
  target_sources(staffa_program INTERFACE base/program/windows.rc)
endif()

add_library(staffa_udo INTERFACE)
add_library(staffa::udo ALIAS staffa_udo)
target_include_directories(staffa_udo INTERFACE ${STAFFA_INCLUDE_DIR} ${STAFFA_INCLUDE_DIR}/staffa)
