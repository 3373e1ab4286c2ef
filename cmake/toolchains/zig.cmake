# Builds with the clang and libc++ that come with zig. STAFFA_TARGET is one of zig's targets, such as
# x86_64-windows-gnu, and `./dev` puts a script for each tool into STAFFA_TOOLCHAINS.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES STAFFA_TARGET)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${STAFFA_TARGET})
set(tools $ENV{STAFFA_TOOLCHAINS}/zig/${STAFFA_TARGET})
set(CMAKE_C_COMPILER ${tools}-clang)
set(CMAKE_CXX_COMPILER ${tools}-clang++)
set(CMAKE_AR ${tools}-ar)
set(CMAKE_RANLIB ${tools}-ranlib)

set(CMAKE_SYSTEM_NAME Linux)
if(STAFFA_TARGET MATCHES windows)
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_RC_COMPILER ${tools}-rc)
  set(CMAKE_RC_COMPILE_OBJECT "<CMAKE_RC_COMPILER> /:auto-includes none /fo <OBJECT> -- <SOURCE>")
  set(CMAKE_RC_OUTPUT_EXTENSION .res)
endif()
set(STAFFA_DEPENDENCIES pinned CACHE STRING "")
