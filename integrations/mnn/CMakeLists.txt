# It needs nothing of MNN's to build, and finds MNN's functions when it is registered.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(staffa_mnn SHARED ${sources})
unite_by_folder(staffa_mnn)
target_link_libraries(staffa_mnn PRIVATE staffa::staffa dep::flatbuffers ${CMAKE_DL_LIBS} Threads::Threads)
limit_exports(staffa_mnn ${CMAKE_CURRENT_SOURCE_DIR})
# MNN cannot forget a backend.
target_link_options(staffa_mnn PRIVATE LINKER:-z,nodelete)
set_target_properties(staffa_mnn PROPERTIES INSTALL_RPATH $ORIGIN)
