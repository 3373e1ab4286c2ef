find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_library(MINIZIP_LIBRARY minizip REQUIRED)
find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)
find_path(FMT_INCLUDE_DIR fmt/format.h REQUIRED)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)

embed_texts(${CMAKE_CURRENT_BINARY_DIR}/generated/udo_project.inc ${CMAKE_CURRENT_SOURCE_DIR}/udo_project *)
file(GLOB sources CONFIGURE_DEPENDS *.cc checkup/*.cc commands/*.cc comparison/*.cc files/*.cc)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cc)
# All but the grammar. The snpe-* tools use it too.
add_library(staffa_commands STATIC ${sources})
unite_by_folder(staffa_commands)
target_include_directories(staffa_commands PUBLIC .)
target_include_directories(staffa_commands SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated ${CLI11_INCLUDE_DIR} ${FMT_INCLUDE_DIR}
                                                         ${JSON_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR})
target_compile_definitions(staffa_commands PUBLIC FMT_HEADER_ONLY)
# Nothing here is hot, and these headers are slow to optimise.
target_compile_options(staffa_commands PUBLIC $<$<CONFIG:Release>:-O1>)
target_link_libraries(staffa_commands PUBLIC staffa PRIVATE JPEG::JPEG PNG::PNG ${EXIF_LIBRARY} ${MINIZIP_LIBRARY} ZLIB::ZLIB)

add_executable(staffa_cli main.cc)
set_target_properties(staffa_cli PROPERTIES OUTPUT_NAME staffa)
target_link_libraries(staffa_cli PRIVATE staffa_commands)
