file(GLOB host_sources CONFIGURE_DEPENDS host/*.cc)
add_library(fastrpc_emulator MODULE ${host_sources})
target_include_directories(fastrpc_emulator PRIVATE .)
# The matrix unit's model must be quick in every build, and its floats are exact however they are rounded.
target_compile_options(fastrpc_emulator PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(fastrpc_emulator PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(fastrpc_emulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${STAFFA_SUPPORT_DIR})
add_dependencies(staffa fastrpc_emulator)

# QEMU loads this one, so it can have no sanitizer, and it leaves QEMU's functions undefined.
file(GLOB model_sources CONFIGURE_DEPENDS memory/*.cc)
add_library(fastrpc_memory_model MODULE ${model_sources})
target_include_directories(fastrpc_memory_model PRIVATE .)
target_compile_options(fastrpc_memory_model PRIVATE -O2 -fno-sanitize=all)
target_link_options(fastrpc_memory_model PRIVATE -fno-sanitize=all LINKER:-z,undefs)
set_target_properties(fastrpc_memory_model PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${STAFFA_SUPPORT_DIR})
add_dependencies(staffa fastrpc_memory_model)

if(NOT STAFFA_HAVE_HEXAGON)
  return()
endif()

file(GLOB loader_sources CONFIGURE_DEPENDS loader/*.cc ${STAFFA_DSP_SUPPORT_DIR}/*.cc)
set(objects "")
hexagon_compile(objects FOLDER loader SOURCES ${loader_sources}
                FLAGS -mcpu=hexagonv66 -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/dsp)
add_custom_command(
  OUTPUT ${STAFFA_SUPPORT_DIR}/fastrpc_loader
  COMMAND ${STAFFA_HEXAGON_LLD} -static --gc-sections ${objects} -o ${STAFFA_SUPPORT_DIR}/fastrpc_loader
  DEPENDS ${objects}
  COMMENT "Linking fastrpc_loader"
  VERBATIM)
add_custom_target(emulator_loader ALL DEPENDS ${STAFFA_SUPPORT_DIR}/fastrpc_loader)
add_dependencies(staffa emulator_loader)
