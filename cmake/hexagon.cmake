# Builds Hexagon code with stock clang and lld, whatever compiles the host side. It is installed too, for the
# libraries of user-defined operators. Sets STAFFA_HAVE_HEXAGON. docs/dsp.md gives the reason for each flag.
set(staffa_llvm_versions 22 21 20 19)
list(TRANSFORM staffa_llvm_versions PREPEND clang- OUTPUT_VARIABLE staffa_clang_names)
list(TRANSFORM staffa_llvm_versions PREPEND ld.lld- OUTPUT_VARIABLE staffa_lld_names)
find_program(STAFFA_HEXAGON_CLANG NAMES ${staffa_clang_names} DOC "A clang, 19 or later, with the Hexagon target")
find_program(STAFFA_HEXAGON_LLD NAMES ${staffa_lld_names} ld.lld)

set(STAFFA_HAVE_HEXAGON OFF)
if(STAFFA_HEXAGON_CLANG AND STAFFA_HEXAGON_LLD)
  execute_process(COMMAND ${STAFFA_HEXAGON_CLANG} --print-targets OUTPUT_VARIABLE staffa_clang_targets ERROR_QUIET)
  if(staffa_clang_targets MATCHES "hexagon")
    set(STAFFA_HAVE_HEXAGON ON)
  endif()
endif()

set(STAFFA_HEXAGON_FLAGS
    --target=hexagon -O2 -G0 -ffreestanding -nostdlibinc -fno-builtin -fno-stack-protector -fno-strict-aliasing
    -ffp-contract=off -fuse-init-array -fvisibility=hidden -ffunction-sections -Wframe-larger-than=8192 ${STAFFA_WARNINGS}
    -Wno-missing-designated-field-initializers -Wno-unknown-warning-option)
set(STAFFA_HVX_FLAGS -mhvx -mhvx-length=128b)

# Compiles SOURCES with FLAGS into the folder FOLDER, and appends the objects to the list `list_name`.
function(hexagon_compile list_name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER" "SOURCES;FLAGS")
  set(made ${${list_name}})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${arg_FOLDER})
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    # Files of one name may come from several folders.
    string(REGEX REPLACE ".*/([^/]+)/([^/]+)\\.[^/.]+$" "\\1.\\2" stem ${source})
    set(language -std=c++20 -fno-exceptions -fno-rtti -fno-threadsafe-statics)
    if(source MATCHES "\\.c$")
      set(language -std=c11)
    endif()
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${arg_FOLDER}/${stem}.o)
    set(command ${STAFFA_HEXAGON_CLANG} ${language} ${STAFFA_HEXAGON_FLAGS} ${arg_FLAGS} -c ${source})
    if(CMAKE_EXPORT_COMPILE_COMMANDS)
      # For the linter, an argument to a line. Clang's -MJ would keep ccache from serving the object.
      list(JOIN command "\n" lines)
      file(WRITE ${object}.command "${lines}\n")
    endif()
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${command} -MD -MF ${object}.d -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Building Hexagon object ${arg_FOLDER}/${stem}.o"
      VERBATIM)
    list(APPEND made ${object})
  endforeach()
  set(${list_name} ${made} PARENT_SCOPE)
endfunction()

# Links `objects` into a shared library with the layout that a device's loader accepts.
function(hexagon_link_library output objects)
  cmake_path(GET output FILENAME name)
  set(untagged ${CMAKE_CURRENT_BINARY_DIR}/${name}.untagged)
  set(tagger ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/tag_skel.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${STAFFA_HEXAGON_LLD} -shared -soname ${name} -Bsymbolic --hash-style=sysv --build-id=none
            -z max-page-size=4096 -z common-page-size=4096 -z separate-loadable-segments --no-rosegment
            -z norelro -z nognustack --apply-dynamic-relocs --gc-sections --enable-new-dtags -rpath /
            ${objects} -o ${untagged}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${untagged} -DOUTPUT=${output} -P ${tagger}
    DEPENDS ${objects} ${tagger}
    COMMENT "Linking ${name}"
    VERBATIM)
endfunction()

# staffa_add_dsp_library(NAME SOURCES file... [FLAGS flag...])
# Builds libNAME.so for HVX, with the UDO headers, string.h and division, into CMAKE_LIBRARY_OUTPUT_DIRECTORY.
function(staffa_add_dsp_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS")
  set(flags -mcpu=hexagonv66 -fPIC -I${STAFFA_INCLUDE_DIR} -I${STAFFA_INCLUDE_DIR}/staffa
            -I${STAFFA_DSP_SUPPORT_DIR}/include)
  file(GLOB support ${STAFFA_DSP_SUPPORT_DIR}/*.cc)
  set(objects "")
  hexagon_compile(objects FOLDER ${name}.objects/support SOURCES ${support} FLAGS ${flags})
  hexagon_compile(objects FOLDER ${name}.objects SOURCES ${arg_SOURCES} FLAGS ${flags} ${STAFFA_HVX_FLAGS} ${arg_FLAGS})
  cmake_path(ABSOLUTE_PATH CMAKE_LIBRARY_OUTPUT_DIRECTORY BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} OUTPUT_VARIABLE folder)
  file(MAKE_DIRECTORY ${folder})
  cmake_path(APPEND folder lib${name}.so OUTPUT_VARIABLE library)
  hexagon_link_library(${library} "${objects}")
  add_custom_target(${name} ALL DEPENDS ${library})
endfunction()
