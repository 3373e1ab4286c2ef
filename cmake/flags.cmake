# How Staffa's own code is compiled and linked, by GCC, clang and clang-cl.
# Microsoft's compiler lacks extensions that the kernels use, and GCC does not align AVX vectors on Windows' stack.
if(WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "On Windows, Staffa's kernels need clang. Build with clang-cl, or with clang for MinGW")
endif()

set(STAFFA_WARNINGS -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(STAFFA_WARNINGS_AS_ERRORS)
  list(APPEND STAFFA_WARNINGS -Werror)
endif()
# A fused multiply-add rounds differently, and fixed-point constants must be the same on every machine.
set(flags ${STAFFA_WARNINGS} -ffp-contract=off)
if(MSVC)
  # To clang-cl, a bare -Wall means every warning that there is.
  list(TRANSFORM flags PREPEND /clang:)
  list(APPEND flags /utf-8 /bigobj)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS NOMINMAX)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # It raises these falsely inside its own standard library.
  list(APPEND flags -Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow -Wno-array-bounds)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${flags}>")

# Hides all symbols of `target` but those in the exports.map in `folder`. A DLL shows only
# those that its source marks.
function(limit_exports target folder)
  if(NOT WIN32)
    target_link_options(${target} PRIVATE LINKER:--version-script=${folder}/exports.map)
  endif()
endfunction()
