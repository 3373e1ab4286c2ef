embed_texts(${CMAKE_CURRENT_BINARY_DIR}/generated/udo_project.inc ${CMAKE_CURRENT_SOURCE_DIR}/udo_project *)
file(GLOB sources CONFIGURE_DEPENDS *.cc checkup/*.cc commands/*.cc comparison/*.cc files/*.cc)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cc)
# All but the grammar. The snpe-* tools use it too.
add_library(staffa_commands STATIC ${sources})
unite_by_folder(staffa_commands)
target_include_directories(staffa_commands PUBLIC .)
target_include_directories(staffa_commands SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated)
# Nothing here is hot, and these headers are slow to optimise.
target_compile_options(staffa_commands PUBLIC $<$<CONFIG:Release>:-O1>)
target_link_libraries(staffa_commands PUBLIC staffa staffa_program dep::cli11 dep::fmt dep::json dep::protozero
                      PRIVATE dep::libexif dep::libjpeg-turbo dep::libpng dep::minizip dep::rapidjson)

add_executable(staffa_cli main.cc)
set_target_properties(staffa_cli PROPERTIES OUTPUT_NAME staffa)
target_link_libraries(staffa_cli PRIVATE staffa_commands)
