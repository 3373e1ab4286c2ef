# Builds Hexagon code with stock clang and lld, whatever compiles the host side.
# Sets STAFFA_HAVE_HEXAGON. docs/dsp.md gives the reason for each flag.
option(STAFFA_DSP_TRAP_MISALIGNED "Make the skels trap on a misaligned access, as a device does" OFF)

option(STAFFA_ALL_DSP "Build a skel for every Hexagon level, not only v66 and v73" OFF)

set(versions 22 21 20 19)
list(TRANSFORM versions PREPEND clang- OUTPUT_VARIABLE clang_names)
list(TRANSFORM versions PREPEND ld.lld- OUTPUT_VARIABLE lld_names)
find_program(STAFFA_HEXAGON_CLANG NAMES ${clang_names} DOC "A clang, 19 or later, with the Hexagon target")
find_program(STAFFA_HEXAGON_LLD NAMES ${lld_names} ld.lld)

set(STAFFA_HAVE_HEXAGON OFF)
if(STAFFA_BUILD_DSP AND STAFFA_HEXAGON_CLANG AND STAFFA_HEXAGON_LLD)
  execute_process(COMMAND ${STAFFA_HEXAGON_CLANG} --print-targets OUTPUT_VARIABLE targets ERROR_QUIET)
  if(targets MATCHES "hexagon")
    set(STAFFA_HAVE_HEXAGON ON)
  endif()
endif()
if(NOT STAFFA_HAVE_HEXAGON)
  message(STATUS "Building without the DSP libraries, which need clang-22 and lld-22: dsp will not be available")
endif()

# The skels, the emulator's loader and the tests' probe.
add_custom_target(staffa_hexagon_code)

set(STAFFA_HEXAGON_FLAGS
    --target=hexagon -std=c++20 -O2 -G0 -ffreestanding -nostdlibinc -fno-builtin -fno-stack-protector
    -fno-strict-aliasing -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden
    -ffunction-sections -Wframe-larger-than=8192 ${STAFFA_WARNINGS} -Wno-missing-designated-field-initializers
    -Wno-unknown-warning-option)
set(STAFFA_HVX_FLAGS -mhvx -mhvx-length=128b)

# Compiles SOURCES with FLAGS into the folder FOLDER, and appends the objects to the list `list_name`.
function(hexagon_compile list_name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER" "SOURCES;FLAGS")
  set(made ${${list_name}})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${arg_FOLDER})
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM stem)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${arg_FOLDER}/${stem}.o)
    # The .json file is this command's entry for a compilation database, which the linter reads.
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${STAFFA_HEXAGON_CLANG} ${STAFFA_HEXAGON_FLAGS} ${arg_FLAGS} -MD -MF ${object}.d -MJ ${object}.json
              -c ${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Building Hexagon object ${arg_FOLDER}/${stem}.o"
      VERBATIM)
    list(APPEND made ${object})
  endforeach()
  set(${list_name} ${made} PARENT_SCOPE)
endfunction()
