find_package(hwy CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/schema_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/formats/stf/schema.fbs
  DEPENDS formats/stf/schema.fbs
  VERBATIM)
add_custom_target(staffa_schema DEPENDS ${generated}/schema_generated.h)

embed_texts(${generated}/opencl_kernels.inc ${CMAKE_CURRENT_SOURCE_DIR}/backends/opencl/kernels *.cl)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.cc)
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cc)
list(REMOVE_ITEM core_sources ${api_sources})

# All but the C API. The unit tests link it too.
add_library(staffa_core OBJECT ${core_sources})
add_dependencies(staffa_core staffa_schema)
unite_by_folder(staffa_core)
target_include_directories(staffa_core PUBLIC . ${PROJECT_SOURCE_DIR}/dsp ${PROJECT_SOURCE_DIR}/include)
target_include_directories(staffa_core SYSTEM PRIVATE ${generated} ${FLATBUFFERS_INCLUDE_DIR}
                                                      ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${JSON_INCLUDE_DIR})
target_include_directories(staffa_core SYSTEM PUBLIC ${OPENCL_INCLUDE_DIR})
target_compile_definitions(staffa_core PRIVATE XXH_INLINE_ALL)
# The vector units that the tests run on.
target_compile_definitions(
  staffa_core PUBLIC "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Its early scheduler loads so far ahead on AArch64 that the tile of sums spills.
  set_source_files_properties(backends/cpu/simd/products.cc PROPERTIES COMPILE_OPTIONS -fno-schedule-insns)
endif()
target_link_libraries(staffa_core PUBLIC hwy::hwy ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})

add_library(staffa SHARED ${api_sources})
add_library(staffa::staffa ALIAS staffa)
unite_by_folder(staffa)
target_include_directories(staffa PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(staffa PRIVATE STAFFA_VERSION="${PROJECT_VERSION}")
target_link_libraries(staffa PRIVATE staffa_core)
target_link_options(staffa PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
set_target_properties(staffa PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

add_library(staffa_udo INTERFACE)
add_library(staffa::udo ALIAS staffa_udo)
target_include_directories(staffa_udo INTERFACE ${STAFFA_INCLUDE_DIR} ${STAFFA_INCLUDE_DIR}/staffa)
