# The operator in snpe_op.cc needs Caffe2's headers, so docs/migrating.md has the command that builds it.
add_library(snpe_ffi SHARED snpe_ffi.cc)
target_compile_options(snpe_ffi PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(snpe_ffi PRIVATE staffa::staffa)
# Caffe2 closes it with each operator. That must not unload libstaffa, whose drivers may have left threads behind.
target_link_options(snpe_ffi PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(snpe_ffi PROPERTIES INSTALL_RPATH $ORIGIN)
