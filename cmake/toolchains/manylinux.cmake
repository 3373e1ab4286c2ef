# Builds for any Linux with glibc 2.28 or later, with conda-forge's GCC. STAFFA_TARGET is x86_64 or aarch64, and
# `./dev` installs the compiler into STAFFA_TOOLCHAINS.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES STAFFA_TARGET)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${STAFFA_TARGET})
set(tools $ENV{STAFFA_TOOLCHAINS}/gcc-${STAFFA_TARGET}/bin/${STAFFA_TARGET}-conda-linux-gnu)
set(CMAKE_C_COMPILER ${tools}-gcc)
set(CMAKE_CXX_COMPILER ${tools}-g++)
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)

# An old system's C++ library is too old, so each file carries its own and shows it to no other.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL,--gc-sections,--strip-debug -pthread")
endforeach()
set(STAFFA_DEPENDENCIES pinned CACHE STRING "")
