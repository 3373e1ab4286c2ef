# Links `objects` into a shared library with the layout that a device's loader accepts.
function(hexagon_link_skel output objects)
  cmake_path(GET output FILENAME name)
  set(untagged ${CMAKE_CURRENT_BINARY_DIR}/${name}.untagged)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${STAFFA_HEXAGON_LLD} -shared -soname ${name} -Bsymbolic --hash-style=sysv --build-id=none
            -z max-page-size=4096 -z common-page-size=4096 -z separate-loadable-segments --no-rosegment
            -z norelro -z nognustack --apply-dynamic-relocs --gc-sections --enable-new-dtags -rpath /
            ${objects} -o ${untagged}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${untagged} -DOUTPUT=${output} -P ${PROJECT_SOURCE_DIR}/cmake/tag_skel.cmake
    DEPENDS ${objects} ${PROJECT_SOURCE_DIR}/cmake/tag_skel.cmake
    COMMENT "Linking ${name}"
    VERBATIM)
endfunction()

if(NOT STAFFA_HAVE_HEXAGON)
  return()
endif()

file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cc)
file(GLOB scalar_sources CONFIGURE_DEPENDS protocol/*.cc skel/*.cc support/*.cc)

set(skels "")
set(levels 66 73)
if(STAFFA_ALL_DSP)
  set(levels 66 68 69 73 75 79 81)
endif()
# A skel left from an earlier build would be chosen, and be out of date.
file(GLOB stale ${STAFFA_SUPPORT_DIR}/libstaffa_skel_v*.so)
list(JOIN levels "|" wanted)
list(FILTER stale EXCLUDE REGEX "_v(${wanted})\\.so$")
if(stale)
  file(REMOVE ${stale})
endif()
foreach(level IN LISTS levels)
  set(flags -mcpu=hexagonv${level} -fPIC -I${CMAKE_CURRENT_SOURCE_DIR})
  if(STAFFA_DSP_TRAP_MISALIGNED)
    list(APPEND flags -fsanitize=alignment -fsanitize-trap=alignment)
  endif()
  set(objects "")
  # Only the kernels are compiled with HVX, so nothing else can touch a vector register without the lock.
  hexagon_compile(objects FOLDER v${level} SOURCES ${scalar_sources} FLAGS ${flags})
  hexagon_compile(objects FOLDER v${level}/kernels SOURCES ${kernel_sources} FLAGS ${flags} ${STAFFA_HVX_FLAGS})
  hexagon_link_skel(${STAFFA_SUPPORT_DIR}/libstaffa_skel_v${level}.so "${objects}")
  list(APPEND skels ${STAFFA_SUPPORT_DIR}/libstaffa_skel_v${level}.so)
endforeach()
add_custom_target(staffa_skels ALL DEPENDS ${skels})
add_dependencies(staffa staffa_skels)
add_dependencies(staffa_hexagon_code staffa_skels)
